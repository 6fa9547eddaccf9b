PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Set CONSTRAINTS to nothing to keep a torch and Triton that are already installed.
CONSTRAINTS ?= constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet $(CONSTRAINTS:%=--constraint %) --editable

.PHONY: demo test test-all chaos lint

demo: $(VENV)/.kernels
	$(BIN)/kernelwatch demo $(ARGS)

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m 'not slow' $(ARGS)

test-all: test
	$(BIN)/pytest -m slow $(ARGS)

chaos: $(VENV)/.dev
	$(BIN)/python -m tests.chaos $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.kernels: EXTRAS := [kernels]
$(VENV)/.dev: EXTRAS := [kernels,dev]
$(VENV)/.kernels $(VENV)/.dev: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) '.$(EXTRAS)'
	@touch $@
