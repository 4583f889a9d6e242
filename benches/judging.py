"""`judge` against a loopback server that answers in 200 ms, beside Inspect AI and a bare openai client.

Each client runs in a fresh process. Its time starts after its imports, and ends when its log is written.
Inspect is heavy: AMLFAST_BENCH_INSPECT may name the Python of another environment that has it.
"""

import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec

from timing import table

CASES = int(os.environ.get("AMLFAST_BENCH_CASES", 3000))
CONCURRENCY, DELAY = 64, 0.2
REPLY = "Normal. The amounts match the earlier payments of both accounts."


def cases():
    draw = random.Random(1).randrange

    def line():
        return f"{draw(24)} h {draw(60)} min before: A{draw(30)} paid B{draw(30)} {draw(10**6)} Euro by ACH\n"

    return [{"id": f"case-{at}", "input": "".join(line() for _ in range(40))} for at in range(CASES)]


def with_amlfast(url, folder):
    import openai  # noqa: F401

    from amlfast import judge

    def run(given):
        answers = judge(given, "small", f"{folder}/run.jsonl", base_url=url, concurrency=CONCURRENCY)
        return sum(answer.verdict == "normal" for answer in answers.values())

    return run


def with_openai(url, _):
    """What a user would write by hand: no log, and no reading of replies."""
    from concurrent.futures import ThreadPoolExecutor

    from openai import OpenAI

    completions = OpenAI(base_url=url, api_key="none").chat.completions

    def ask(case):
        response = completions.create(model="small", messages=[{"role": "user", "content": case["input"]}])
        return response.choices[0].message.content == REPLY

    def run(given):
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            return sum(pool.map(ask, given))

    return run


def with_inspect(url, folder):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import get_model

    model = get_model("openai-api/local/small", base_url=url, api_key="none")

    def run(given):
        task = Task([Sample(id=case["id"], input=case["input"]) for case in given])
        (log,) = eval(task, model=model, max_connections=CONCURRENCY, display="none", log_dir=folder)
        return log.results.completed_samples

    return run


CLIENTS = {"amlfast": with_amlfast, "openai in threads": with_openai, "Inspect AI": with_inspect}


def measure(name, url):
    with tempfile.TemporaryDirectory() as folder:
        run, given = CLIENTS[name](url, folder), cases()
        wall, cpu = time.perf_counter(), time.process_time()
        assert run(given) == CASES
        print(time.perf_counter() - wall, time.process_time() - cpu)


async def answer(reader, writer):
    choice = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 900, "completion_tokens": 12, "total_tokens": 912}
    body = json.dumps({"id": "1", "created": 1, "model": "small", "choices": [choice], "usage": usage})
    response = (
        f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            await asyncio.sleep(DELAY)
            writer.write(response.encode())
    except asyncio.IncompleteReadError, ConnectionError:
        writer.close()


async def race(pythons):
    results = {}
    async with await asyncio.start_server(answer, "127.0.0.1", 0, backlog=256) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        for name, python in pythons.items():
            output = await asyncio.to_thread(subprocess.check_output, [python, __file__, name, url])
            results[name] = list(map(float, output.split()[-2:]))
    return results


def judging():
    pythons = {"amlfast": sys.executable, "openai in threads": sys.executable}
    if inspect := os.environ.get("AMLFAST_BENCH_INSPECT") or (find_spec("inspect_ai") and sys.executable):
        pythons["Inspect AI"] = inspect
    results = asyncio.run(race(pythons))
    ideal, own = CASES * DELAY / CONCURRENCY, results["amlfast"][1]
    table(
        f"Judging {CASES:,} cases, {CONCURRENCY} at once, at {DELAY * 1000:.0f} ms a reply",
        ["Client", "Seconds", "Of the ideal rate", "CPU per case", "amlfast's CPU over it"],
        [
            [name, f"{wall:.1f}", f"{ideal / wall:.0%}", f"{cpu / CASES * 1000:.2f} ms", f"{own / cpu:.2f}"]
            for name, (wall, cpu) in results.items()
        ],
    )


BENCHES = [judging]

if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*sys.argv[1:])
    else:
        judging()
