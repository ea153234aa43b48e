PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-loop test-ray test-slow lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/denoisemt train demo
	@echo "Before either: source $(BIN)/activate"

test: install
	$(MAKE) -j2 test-loop lint test-ray

test-loop: install
	$(BIN)/pytest -q -m 'not slow' --ignore-glob 'tests/test_ray_*'

test-ray: install
	$(BIN)/pytest -q -m 'not slow' tests/test_ray_*.py

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
