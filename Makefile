PYTHON ?= python3
BIN := .venv/bin
# An edit to any of these outdates the compiled core: see fdlsim/common/build.py.
CORE := $(wildcard $(patsubst %,fdlsim/%/*.py,common expressions fdl scenario runtime interpreter))

.PHONY: demo test lint docs outputs notebook bench

demo: .venv/built
	$(BIN)/fdlsim --version
	$(BIN)/fdlsim simulate flows/order.scenario.yaml -n 100000 --within 10

# All on the compiled build, then the tests that reach into the core again on the source.
test: .venv/installed
	$(BIN)/pytest -q -n 2
	FDLSIM_BUILD=source $(BIN)/pytest -q -n 2 tests/test_cases.py tests/engine tests/fdl tests/swf tests/testing tests/histories

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

# The manual as a site, in build/docs. Any warning fails it.
docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs
	@echo "Open build/docs/index.html"

# Runs the manual's examples, and writes what they print into the pages.
outputs: .venv/installed
	$(BIN)/python docs/outputs.py

# Served from the root, so that the notebooks' links to docs/ and flows/ work.
notebook: .venv/installed
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks

bench: .venv/built
	$(BIN)/python benchmarks/ratio.py

# fdlsim alone, compiled.
.venv/built: pyproject.toml setup.py $(CORE)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# The same with all the tools.
.venv/installed: pyproject.toml setup.py $(CORE)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/built
