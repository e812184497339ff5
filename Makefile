PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000
# More than two cores need, since the tests of a real server spend time waiting.
TEST_PROCESSES ?= 3
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test stress lint screenshots lock

demo: .venv/.installed
	$(BIN)/tierline demo --port $(PORT)

# The tests start many processes, each of which would otherwise compile the source again where bytecode is turned off.
PYTEST = PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadscope

test: .venv/.installed-dev
	$(PYTEST) -m 'not stress'

stress: .venv/.installed-dev
	$(PYTEST) -m stress

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs chromium. Rewrites docs/images from a new demo.
screenshots: .venv/.installed-dev
	$(BIN)/python -m scripts.screenshots

# Needs uv. Pins every supported Python and platform, and names no index.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tierline needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,catboost,cluster]'
	touch $@ .venv/.installed
