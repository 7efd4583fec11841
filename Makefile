PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS ?= .venv-floors
OLDEST_PYTHON = $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)

.PHONY: demo test validate floors benchmark gallery

demo: $(VENV)/.user
	mkdir -p demo
	$(BIN)/binomia sweep sir --vary a=0.0001:0.001:0.0001 --vary b=0.1:0.5:0.05 --until 100 --runs 400 --seed 1 \
		--out demo/sweep.csv --plot demo/surface.png

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto

validate: $(VENV)/.dev floors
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
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

# Made afresh, since uv would keep an installed version that is above a lowered floor.
$(FLOORS)/.installed: $(VENV)/.floors
	$(BIN)/uv venv --quiet --clear --python $(OLDEST_PYTHON) $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable ".[dev]"
	touch $@
