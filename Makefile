# Each target makes the environment that it needs. Choose an interpreter with PYTHON=python3.13.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := Scripts
else
PYTHON ?= python3
BIN := bin
endif
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
VERSION := $(shell $(PYTHON) -c "import sys; print('%d.%d' % sys.version_info[:2])")
ENV = .venv-$(1)-$(VERSION)
DEMO := $(call ENV,demo)
TEST := $(call ENV,test)
OLDEST := $(call ENV,oldest)
BENCH := $(call ENV,bench)
RECIPES := $(call ENV,recipes)
PARALLEL = $(shell $(PYTHON) -c "import xdist; print('-n 8')" 2>/dev/null)

.PHONY: gpu has-gpu test-gpu bench-gpu demo test test-full test-oldest test-all test-recipes lint bench wheel-check docs clean

demo: $(DEMO)/ready
	$(DEMO)/$(BIN)/python examples/demo.py

test: $(TEST)/ready
	$(TEST)/$(BIN)/python -m pytest -q -n auto -m "not slow"

test-full: $(TEST)/ready
	$(TEST)/$(BIN)/python -m pytest -q -n auto

test-oldest: $(OLDEST)/ready
	$(OLDEST)/$(BIN)/python -m pytest -q -n auto -m "not slow"

# The two ends of what is supported: the oldest releases that pyproject.toml allows, and the newest.
test-all:
	$(MAKE) test-oldest PYTHON="$(OLDEST_PYTHON)"
	$(MAKE) test PYTHON="$(NEWEST_PYTHON)"

test-recipes: $(RECIPES)/ready
	$(RECIPES)/$(BIN)/python -m pytest -q tests/documentation/test_docs.py -k recipes.md

lint: $(TEST)/ready
	$(TEST)/$(BIN)/ruff check .
	$(TEST)/$(BIN)/ruff format --check .
	$(TEST)/$(BIN)/mypy --strict

bench: $(BENCH)/ready
	$(BENCH)/$(BIN)/python benchmarks/run.py
	$(BENCH)/$(BIN)/python benchmarks/cost.py
	$(BENCH)/$(BIN)/python benchmarks/compiled.py
	$(BENCH)/$(BIN)/python benchmarks/second_order.py
	$(BENCH)/$(BIN)/python benchmarks/jacobians.py
	$(BENCH)/$(BIN)/python benchmarks/fits.py
	$(BENCH)/$(BIN)/python benchmarks/adjoint.py
	$(BENCH)/$(BIN)/python benchmarks/memory.py
	$(BENCH)/$(BIN)/python benchmarks/growth.py
	$(BENCH)/$(BIN)/python benchmarks/parallel.py

# These three use the packages that PYTHON already has, and so need no network.
gpu: test-gpu bench-gpu

has-gpu:
	@nvidia-smi -L 2>/dev/null || { echo "No NVIDIA GPU was found, so nothing was run."; exit 1; }

test-gpu: has-gpu
	ADCOMPILER_GPU=1 $(PYTHON) -m pytest -q $(PARALLEL) $(filter-out %stand_in.py,$(wildcard tests/backends/test_device*.py))

bench-gpu: has-gpu
	PYTHONPATH="$(CURDIR)" $(PYTHON) benchmarks/gpu.py

wheel-check: $(TEST)/ready
	bash .ci/installed $(TEST)/$(BIN)/python

docs: $(TEST)/ready
	$(TEST)/$(BIN)/python docs/list_functions.py > docs/functions.md
	$(TEST)/$(BIN)/python docs/run_blocks.py README.md $(filter-out docs/recipes.md,$(wildcard docs/*.md))

clean:
	rm -rf .venv-* build dist *.egg-info

$(DEMO)/ready: EXTRAS =
$(TEST)/ready: EXTRAS = [test,lint]
$(OLDEST)/ready: EXTRAS = [test]
$(OLDEST)/ready: PINS = --constraint $(@D)/oldest.txt
$(BENCH)/ready: EXTRAS = [bench]
$(RECIPES)/ready: EXTRAS = [recipes]
.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(if $(PINS),$(PYTHON) .ci/oldest.py > $(@D)/oldest.txt)
	$(@D)/$(BIN)/python -m pip install --quiet $(PINS) --editable ".$(EXTRAS)"
	echo ready > $@
