PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: bench bench-durable soak fuzz demo docs test test-durable test-servers test-mcp test-browser support-chat support-chat-page test-live test-lowest test-install check format generate drift

demo: $(VENV)/.core
	$(BIN)/toolwire demo

test: $(VENV)/.dev
	$(BIN)/pytest -n auto

# Opt-in: downloads llama.cpp and a small model. Give pytest more with ARGS="-k chat".
test-live: $(VENV)/.dev
	$(BIN)/python scripts/live.py $(ARGS)

# Uses the system's Temporal and PostgreSQL, or else installs them with micromamba.
test-durable: $(VENV)/.dev
	$(BIN)/python -m scripts.durable $(ARGS)

# MCP's conformance suite and reference server, which it installs with npm.
test-mcp: $(VENV)/.dev
	$(BIN)/python -m scripts.mcp_interop $(ARGS)

# Generated clients against real servers, which it installs with micromamba, pip and npm.
test-servers: $(VENV)/.dev
	$(BIN)/python -m scripts.servers $(ARGS)

# Needs npm. Where it can, it installs Chromium and nginx. Temporal comes as for test-durable.
test-browser: $(VENV)/.dev tests/browser/node_modules/.ready support-chat-page
	scripts/install_browser_tools.sh
	$(BIN)/pytest -m browser tests/browser $(ARGS)

# Needs npm. Give it a real model with ARGS=openai:gpt-5.5.
support-chat: $(VENV)/.dev support-chat-page
	$(BIN)/python examples/support_chat/app.py $(ARGS)

support-chat-page: examples/support_chat/page/node_modules/.ready
	cd examples/support_chat/page && npm run --silent build

%/node_modules/.ready: %/package.json
	cd $* && npm install
	touch $@

test-lowest: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable '.[dev]'
	# Without its jsonpath-python, which would overwrite the module of our python-jsonpath.
	$(BIN)/uv pip install --quiet --python .venv-lowest --no-deps mistralai==3.14.0 eval-type-backport==0.4.0
	.venv-lowest/bin/pytest -n auto

test-install:
	PYTHON=$(PYTHON) scripts/check_install.sh

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy examples tests/typing/program.py
	PYRIGHT_PYTHON_IGNORE_WARNINGS=1 $(BIN)/pyright --pythonpath $(BIN)/python examples tests/typing
	$(BIN)/lint-imports
	$(BIN)/toolwire-codegen generate --check

# The manual and the API reference, in build/docs.
docs: $(VENV)/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs build --strict

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: $(VENV)/.dev
	$(BIN)/toolwire-codegen generate

drift: $(VENV)/.dev
	$(BIN)/toolwire-codegen drift "$${TOOLWIRE_REFERENCE:-../shared}/vendor-specs"
	$(BIN)/python scripts/profile_drift.py install $(VENV)/tables
	$(BIN)/python scripts/profile_drift.py compare $(VENV)/tables

# The peers are heavy and pin their own dependencies, so they get an environment of their own.
# For a rough answer sooner: make bench QUICK=--quick. Each module also runs alone; see its --help.
bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks.compare $(QUICK) $(ARGS)
	.venv-bench/bin/python -m benchmarks.long_run $(QUICK)
	.venv-bench/bin/python -m benchmarks.memory
	.venv-bench/bin/python -m benchmarks.scaling
	.venv-bench/bin/python -m benchmarks.generated
	.venv-bench/bin/python -m benchmarks.browsers
	.venv-bench/bin/python -m benchmarks.many_calls
	.venv-bench/bin/python -m benchmarks.stored

bench-durable: $(VENV)/.dev
	$(BIN)/python -m benchmarks.durable $(ARGS)

soak: $(VENV)/.core
	$(BIN)/python -m benchmarks.soak

FUZZ_SECONDS ?= 180
FUZZ_TARGETS ?= sse eventstream responses chat messages gemini converse state from_json from_wire embeddings browsers swagger batches
fuzz: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --editable '.[fuzz]'
	for target in $(FUZZ_TARGETS); do \
		$(BIN)/python -m fuzz.decoders $$target -max_total_time=$(FUZZ_SECONDS) || exit 1; \
	done

.venv-bench/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --editable '.[bench]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	touch $@ $(VENV)/.core

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	# Without its jsonpath-python, which would overwrite the module of our python-jsonpath.
	$(BIN)/python -m pip install --quiet --no-deps mistralai==3.14.0 eval-type-backport==0.4.0
	touch $@ $(VENV)/.core
