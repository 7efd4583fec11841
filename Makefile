PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS ?= .venv-floors
OLDEST_PYTHON = $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)

# Compiling only the modules that are imported is quicker than pip's compiling all, provided that they are kept.
INSTALL = $(BIN)/pip install --quiet --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint simulation-kernel exact-kernels validate floors benchmark gallery

demo: $(VENV)/.user
	mkdir -p demo
	$(BIN)/binomia sweep sir --vary a=0.0001:0.001:0.0001 --vary b=0.1:0.5:0.05 --until 100 --runs 400 --seed 1 \
		--out demo/sweep.csv --plot demo/surface.png

test: $(VENV)/.dev
	$(MAKE) --no-print-directory -j2 lint simulation-kernel exact-kernels
	OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -q -n auto -m "not slow"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Or each of pytest's workers would compile them.
simulation-kernel: $(VENV)/.dev
	$(BIN)/python -c "import binomia as bn; bn.simulate('sir')"

exact-kernels: $(VENV)/.dev
	$(BIN)/python -c "import binomia as bn; bn.final_size('sir'); bn.final_size('sir', until=2)"

validate: $(VENV)/.dev floors
	$(BIN)/pytest -q -m slow
	$(BIN)/pytest -q validation

floors: $(FLOORS)/.installed
	$(FLOORS)/bin/pytest -q -n auto tests validation/test_beta_accuracy.py

benchmark: $(VENV)/.benchmarks
	$(BIN)/python benchmarks/run.py $(ONLY)

gallery: $(VENV)/.user
	$(BIN)/python docs/render.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.user: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@

# Made afresh, since uv would keep an installed version that is above a lowered floor.
$(FLOORS)/.installed: $(VENV)/.floors
	$(BIN)/uv venv --quiet --clear --python $(OLDEST_PYTHON) $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable ".[dev]"
	touch $@
