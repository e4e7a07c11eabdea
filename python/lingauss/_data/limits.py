"""The largest input that is accepted, and the sizes of the pieces that it is read in."""

MAX_COLUMNS = 1_000_000
#: Each column holds a page and a buffer of its own while it is read.
MAX_PARQUET_COLUMNS = 20_000
MAX_LINE_CHARACTERS = 64 << 20
MAX_KEY_BYTES = 4096
#: A sheet is unpacked whole, as a rectangle.
MAX_SHEET_CELLS = 20_000_000
MAX_WORKBOOK_BYTES = 1 << 30

BLOCK_BYTES = 8 << 20
#: A cell takes about 70 bytes while it is a Python string.
TEXT_CELLS_AT_ONCE = 1 << 18
#: Data up to this size stays in memory between passes.
KEPT_BYTES = 64 << 20
