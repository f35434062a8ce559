"""Stated limits. Past one, bostrat refuses at once."""

MAX_PARAMETERS = 5_000
MAX_CATEGORIES = 2_000
MAX_ORDERED_ITEMS = 40
MAX_CANDIDATES = 1_000_000
MAX_OBJECTIVES = 20
MAX_BORROWED_TASKS = 10
MAX_BATCH = 10_000
MAX_EXPRESSION_LENGTH = 100_000
MAX_EXPRESSION_DEPTH = 100
MAX_CONFIG_BYTES = 1_000_000
MAX_CONFIG_EXPANSION = 2_000_000
"""Characters in a config once its aliases are written out."""
MAX_CONFIG_DEPTH = 50
MAX_WORKERS = 2_000
MAX_LOG_BYTES = 10_000_000
"""Of each stream of a trial's output before its log is rotated, and of a result file."""
MAX_LINE_LENGTH = 1_000_000
MAX_CURVE_POINTS = 500
MAX_TABLE_BYTES = 200_000_000
MAX_TABLE_ROWS = 1_000_000
MAX_TABLE_CELLS = 20_000_000
MAX_TITLE_ROWS = 50
MAX_WORKBOOK_EXPANSION = 1_000_000_000
"""Bytes in an xlsx file once it is unzipped, and characters once its shared texts are written out."""
