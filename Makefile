UV := .uv/bin/uv
BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)

.PHONY: demo test lint setup

demo: setup
	$(BIN)/inbetween demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

setup: .venv/ready

$(UV):
	@python3 -m venv .uv || { echo "Python 3 with its venv module is missing." >&2; exit 1; }
	.uv/bin/pip install --quiet uv

.venv/ready: pyproject.toml .python-version | $(UV)
	@$(UV) venv --quiet --allow-existing || { echo "Python $(PYTHON_VERSION) is missing." >&2; exit 1; }
	$(UV) pip install --quiet --python .venv --compile-bytecode --editable '.[bench]' --group dev
	@touch $@
