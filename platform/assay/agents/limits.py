"""Limits on what agents are shown, and on what their traces keep."""

STEP_CHARACTERS = 8000  # For each of a step's input, output and error.
REPORTED_STEPS = 200  # From an HTTP agent.
REPORTED_QUERIES = 200  # Each is checked for a leak, so none can be dropped.
SHOWN_CELLS = 100_000  # In the table that a reply shows.
NAME_CHARACTERS = 200  # A step's name, a build or a model, from an HTTP agent.

# The built-in agent's prompt
SCHEMA_CHARACTERS = 24_000
TABLE_NAMES_CHARACTERS = 12_000
CHOSEN_TABLES = 20
LOOKED_UP_TABLES = 5
LOOK_UP_CHARACTERS = 8000
WIDE_TABLE_CHARACTERS = 5000
DESCRIPTION_CHARACTERS = 1000
SCANNED_CHARACTERS = 12_000
COLUMN_VALUES_CHARACTERS = 600
GOLDEN_ASSETS = 5
GOLDEN_CHARACTERS = 12_000
HISTORY_CHARACTERS = 24_000

# The built-in agent's steps
RESULT_ROWS_SHOWN = 30
RESULT_CHARACTERS_SHOWN = 4000
TOOL_CALLS_PER_REPLY = 8
UNUSABLE_REPLIES = 2
