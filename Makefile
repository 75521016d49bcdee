# Each target makes the environment that it needs. Choose an interpreter with PYTHON=python3.13.
PYTHON ?= python3
VERSION := $(shell $(PYTHON) -c "import sys; print('%d.%d' % sys.version_info[:2])")
ENV = .venv-$(1)-$(VERSION)
DEMO := $(call ENV,demo)
TEST := $(call ENV,test)
BENCH := $(call ENV,bench)
GPU := $(call ENV,gpu)

.PHONY: gpu test-gpu bench-gpu demo test test-full test-all lint bench wheel-check docs clean

demo: $(DEMO)/ready
	$(DEMO)/bin/python examples/demo.py

test: $(TEST)/ready
	$(TEST)/bin/python -m pytest -q -n auto -m "not slow"

test-full: $(TEST)/ready
	$(TEST)/bin/python -m pytest -q -n auto

test-all:
	$(MAKE) test PYTHON=python3.11
	$(MAKE) test PYTHON=python3.12
	$(MAKE) test PYTHON=python3.13

lint: $(TEST)/ready
	$(TEST)/bin/ruff check .
	$(TEST)/bin/ruff format --check .
	$(TEST)/bin/mypy --strict

bench: $(BENCH)/ready
	$(BENCH)/bin/python benchmarks/run.py
	$(BENCH)/bin/python benchmarks/second_order.py
	$(BENCH)/bin/python benchmarks/jacobians.py
	$(BENCH)/bin/python benchmarks/memory.py
	$(BENCH)/bin/python benchmarks/growth.py
	$(BENCH)/bin/python benchmarks/parallel.py

gpu:
	@nvidia-smi -L 2>/dev/null || { echo "No NVIDIA GPU was found, so nothing was run."; exit 1; }

test-gpu: gpu
	$(MAKE) $(GPU)/ready
	ADCOMPILER_GPU=1 $(GPU)/bin/python -m pytest -q tests/backends/test_devices.py tests/backends/test_device_rules.py

bench-gpu: gpu
	$(MAKE) $(GPU)/ready
	$(GPU)/bin/python benchmarks/gpu.py

wheel-check: $(TEST)/ready
	bash .ci/installed $(TEST)/bin/python

docs: $(TEST)/ready
	$(TEST)/bin/python docs/list_functions.py > docs/functions.md
	$(TEST)/bin/python docs/run_blocks.py README.md docs/*.md

clean:
	rm -rf .venv-* build dist *.egg-info

$(DEMO)/ready: EXTRAS =
$(TEST)/ready: EXTRAS = [test,lint]
$(BENCH)/ready: EXTRAS = [bench]
$(GPU)/ready: EXTRAS = [test,bench-gpu]
.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
