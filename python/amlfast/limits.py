"""The stated limits, each far above any real file. Input past one is refused."""

RECORD_BYTES = 8 << 20
COLUMNS = 20_000
SAMPLE_ROWS_PER_CLASS = 5_000_000
SAMPLE_BYTES = 1 << 30
STRATA = 1000
DISTINCT_WEIGHTS = 100_000
CONDITION_CHARS = 2000
EXCLUDED_ROWS = 5_000_000
MANIFEST_BYTES = 64 << 20
HISTORY_ROWS = 1000
HOPS = 3
# Distinct counterparties are counted up to this.
COUNTERPARTIES = 1000
PATTERNS_BYTES = 128 << 20
BOOTSTRAP_DRAWS = 100_000
CONFIDENCE_LEVEL = 0.9999
GROUPS = 20_000
TOP_K = 1_000_000
FOLDS = 100
VALID_ROWS = 1 << 32
DECOMPRESSOR_BYTES = 256 << 20
# The header stands within this much of a file's start, and conventions are read from it.
HEAD_BYTES = 1 << 20
TITLE_LINES = 100
JUDGE_CONCURRENCY = 1000
# One case's record in an Inspect AI log, unpacked.
INSPECT_RECORD_BYTES = 256 << 20
