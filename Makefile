PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-loop test-ray test-slow test-cluster lint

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
	$(BIN)/pytest -q -m 'not slow and not cluster' --ignore-glob 'tests/test_ray_*'

test-ray: install
	$(BIN)/pytest -q -m 'not slow' tests/test_ray_*.py

test-slow: install
	$(BIN)/pytest -m slow

# In namespaces of its own, so that it reaches nothing else and leaves nothing behind.
test-cluster: install
	@$(BIN)/python tests/testbed.py
	unshare --net --pid --fork --kill-child --mount-proc \
	  bash -c 'ip link set lo up && $(BIN)/pytest -v -m cluster; exit $$?'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
