from amlfast.engine.protocol import Draw
from amlfast.engine.pure import scan
from amlfast.engine.pure.columns import columns as columns
from amlfast.engine.pure.keys import KeyIndex as KeyIndex
from amlfast.engine.pure.keys import gather as gather
from amlfast.engine.pure.keys import hash_keys as hash_keys
from amlfast.engine.pure.keys import pack_keys as pack_keys
from amlfast.profiling.census import Census as Census

class Scan(scan.Scan):
    def __init__(
        self, draw: Draw | None, examples: int, threads: int, block_size: int, kernel: str
    ) -> None: ...

def kernels() -> list[str]: ...
