from amlfast.engine.pure.census import Census as Census
from amlfast.engine.pure.columns import columns as columns
from amlfast.engine.pure.keys import KeyIndex as KeyIndex
from amlfast.engine.pure.keys import add_at as add_at
from amlfast.engine.pure.keys import gather as gather
from amlfast.engine.pure.keys import hash_keys as hash_keys
from amlfast.engine.pure.keys import pack_keys as pack_keys
from amlfast.engine.pure.keys import search as search
from amlfast.engine.pure.keys import spell_integers as spell_integers
from amlfast.engine.pure.keys import spell_texts as spell_texts
from amlfast.engine.pure.scan import Scan as Scan

def kernels() -> list[str]: ...
