"""How large a file that people bring may be."""

FILE_BYTES = 64 * 1024 * 1024
FILE_ROWS = 100_000
FILE_CELLS = 5_000_000  # Cells of a table, or values in JSON or YAML.
CELL_CHARACTERS = 1_000_000
FILE_NESTING = 50
XLSX_EXPANDED_BYTES = 256 * 1024 * 1024
HEADER_SEARCH_ROWS = 50
