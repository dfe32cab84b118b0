PYTHON ?= python3
BIN := .venv/bin
# Each stamp records an install, which is made again when the dependencies change.
DEPENDENCIES := pyproject.toml requirements.txt constraints.txt

.PHONY: demo test test-slow lint format

demo: .venv/installed
	$(BIN)/assay demo $(ARGS)

# Tests start many processes, and without bytecode each would compile Assay again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist worksteal

test: .venv/installed-dev
	$(PYTEST) -n 3 -m 'not slow' $(ARGS)

test-slow: .venv/installed-dev
	$(PYTEST) -n 3 -m slow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/installed-dev
	$(BIN)/ruff check --fix --exit-zero --quiet .
	$(BIN)/ruff format .

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Assay needs Python 3.11 or later. Name one with PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed: $(DEPENDENCIES) | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: $(DEPENDENCIES) | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/installed
