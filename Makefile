PYTHON ?= python3
VENV ?= .venv
JOBS ?= auto
BIN = $(VENV)/bin
KERNEL = pyproject.toml setup.py csrc/build.py $(wildcard csrc/*.[ch] csrc/shared/*.h)

.PHONY: demo test lint bench clean

demo: $(VENV)/has-core
	$(BIN)/bitfinch quickstart

test: $(VENV)/has-test
	$(BIN)/python -m pytest --numprocesses $(JOBS) --dist worksteal

lint: $(VENV)/has-dev
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench .venv-tensorflow/has-peers
	$(BIN)/python -m benchmarks $(PARTS)

# With the system's packages, because on Termux and a Pi numpy comes from there and takes hours to build.
$(BIN)/python:
	$(PYTHON) -m venv --system-site-packages $(VENV) || { rm -rf $(BIN); exit 1; }

$(VENV)/has-core: $(KERNEL) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# Each install compiles the kernel, so it also counts for those that it includes.
$(VENV)/has-%: $(KERNEL) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/has-core $(if $(filter dev,$*),$(VENV)/has-test)

.venv-tensorflow/has-peers: benchmarks/tensorflow-requirements.txt
	$(PYTHON) -m venv .venv-tensorflow
	.venv-tensorflow/bin/python -m pip install --quiet --requirement $<
	touch $@

clean:
	rm -rf .venv .venv-tensorflow .sysroots .pythons build *.egg-info runtime/*.egg-info runtime/bitfinch/kernels/*.so
