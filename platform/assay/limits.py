"""Every limit on size and time. docs/limits.md lists them for users."""

# Warehouses
QUERY_SECONDS = 30.0
RESULT_ROWS = 1_000_000
SAMPLE_ROWS = 50
SAMPLE_CELL_CHARACTERS = 500

# Files

# Models and agents

# Runs
