"""Every limit on size and time. docs/limits.md lists them for users."""

# Warehouses
QUERY_SECONDS = 30.0
MOST_QUERY_SECONDS = 1800.0
RESULT_ROWS = 1_000_000
SAMPLE_ROWS = 50
SAMPLE_CELL_CHARACTERS = 500

# Files
REQUEST_BYTES = 80 << 20

# Models and agents
EVALUATOR_SAMPLE_ROWS = 10

# Runs
CONCURRENCY = 256
ATTEMPTS = 100
