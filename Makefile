PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint notebook bench

demo: .venv/installed
	$(BIN)/fdlsim simulate flows/order.scenario.yaml -n 100000 --within 10

test: .venv/installed
	$(BIN)/pytest -q -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

notebook: .venv/installed
	$(BIN)/jupyter lab notebooks

bench: .venv/installed
	$(BIN)/python benchmarks/ratio.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
