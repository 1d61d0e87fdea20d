PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-live check format generate

demo: $(VENV)/.core
	$(BIN)/toolwire demo

test: $(VENV)/.dev
	$(BIN)/pytest -n auto

# Opt-in: downloads llama.cpp and a small model. Give pytest more with ARGS="-k chat".
test-live: $(VENV)/.dev
	$(BIN)/python scripts/live.py $(ARGS)

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/toolwire-codegen generate --check

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: $(VENV)/.dev
	$(BIN)/toolwire-codegen generate

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.core
