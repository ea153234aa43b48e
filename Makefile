PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PEER ?= .venv-peer
BENCH ?= runs/bench

.PHONY: install demo test test-loop test-ray test-data test-rest test-slow test-cluster lint
.PHONY: test-slow-runs test-slow-rest bench bench-gpu settings

# pip would only say that it finds no torch.
define CHECK_PLATFORM
import platform, sys
mac = platform.mac_ver()[0]
old_mac = mac and (platform.machine() != "arm64" or int(mac.split(".")[0]) < 14)
if old_mac or sys.platform == "win32" or not (3, 11) <= sys.version_info < (3, 15):
    sys.exit("denoisemt needs Python 3.11 to 3.14, on Linux or on macOS 14 or later with Apple Silicon")
endef
export CHECK_PLATFORM

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c "$$CHECK_PLATFORM"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/denoisemt train demo
	@echo "To run those commands, first: source $(BIN)/activate"

test: install
	$(MAKE) -j2 test-loop test-ray test-rest test-data lint

QUICK = $(BIN)/pytest -q -m 'not slow and not cluster'

# The tests of one part run in one process, and share its trained models and MLflow stores.
LOOP := tests/cli tests/evaluation tests/models tests/training tests/translation
TRACKED := tests/sweeps tests/tracking
RAY := $(filter-out $(TRACKED:=/%),$(wildcard tests/*/test_ray_*.py))

test-loop: install
	$(QUICK) --ignore-glob '*/test_ray_*' $(LOOP)

test-ray: install
	$(QUICK) $(TRACKED) $(RAY)

test-data: install
	$(QUICK) tests/data

test-rest: install
	$(QUICK) $(addprefix --ignore ,$(LOOP) $(TRACKED) $(RAY) tests/data)

test-slow: install
	$(MAKE) -j2 test-slow-runs test-slow-rest

test-slow-runs: install
	$(BIN)/pytest -m slow tests/runs tests/cluster

test-slow-rest: install
	$(BIN)/pytest -m slow --ignore tests/runs --ignore tests/cluster

# These run in their own namespaces, so they reach no other host and leave no process behind.
test-cluster: install
	@$(BIN)/python tests/testbed.py
	unshare --net --pid --fork --kill-child --mount-proc \
	  bash -c 'ip link set lo up && $(BIN)/pytest -v -m cluster; exit $$?'

$(PEER)/.installed: benchmarks/joeynmt/requirements.txt
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/pip install --requirement $<
	touch $@

# Run this on idle cores. DATA and HSB_DE may name copies of Multi30k and of hsb-de.
bench: install $(PEER)/.installed
	$(BIN)/python benchmarks/closed_form.py $(BENCH) $(DATA:%=--data %)
	$(BIN)/python benchmarks/efficiency.py $(BENCH) $(DATA:%=--data %)
	$(BIN)/python benchmarks/overhead.py $(BENCH) $(DATA:%=--data %)
	$(BIN)/python benchmarks/peer.py $(BENCH) $(HSB_DE:%=--hsb-de %) --python $(PEER)/bin/python

bench-gpu: install
	$(BIN)/python benchmarks/gpu.py $(BENCH)
	$(BIN)/pytest -m cuda

settings: install
	$(BIN)/python docs/settings.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
