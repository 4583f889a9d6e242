from amlfast.engine.pure import scan
from amlfast.engine.pure.columns import columns as columns

class Scan(scan.Scan):
    def __init__(
        self, draw: scan.Draw | None, examples: int, threads: int, block_size: int, kernel: str
    ) -> None: ...

def kernels() -> list[str]: ...
