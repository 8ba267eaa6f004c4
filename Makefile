UV := .uv/bin/uv
BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)

.PHONY: demo test test-all lint setup

demo: setup
	$(BIN)/inbetween demo

test: setup
	$(BIN)/pytest -m "not thorough"

# With the latest Blender, then all that starts one again with the oldest.
test-all: setup
	$(BIN)/pytest
	INBETWEEN_BLENDER=5.2 $(BIN)/pytest tests/blender_addon tests/engine tests/parity

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: .venv/ready

$(UV):
	@python3 -m venv .uv || { echo "Python 3 with its venv module is missing." >&2; exit 1; }
	.uv/bin/pip install --quiet uv

.venv/ready: pyproject.toml .python-version | $(UV)
	@$(UV) venv --quiet --allow-existing || { echo "Python $(PYTHON_VERSION) is missing." >&2; exit 1; }
	$(UV) pip install --quiet --python .venv --compile-bytecode --editable '.[bench]' --group dev
	@touch $@
