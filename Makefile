PYTHON ?= python3
BIN := .venv/bin
# An editable install rebuilds the kernels that have changed, with the tools in there.
export PATH := $(CURDIR)/$(BIN):$(PATH)
COMPILER := $(if $(shell command -v cc || command -v gcc || command -v clang),,ziglang)
INSTALL := $(BIN)/python -m pip install --quiet
BUILD := build/editable
EDITABLE := --no-build-isolation -Cbuild-dir=$(BUILD) -Csetup-args=-Dchecked=true --editable

.PHONY: demo test lint doc release-check

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	SKSPN_KERNELS=checked OMP_NUM_THREADS=1 SCIPY_ARRAY_API=1 $(BIN)/python -m pytest -q \
		--numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find skspn -name '*.pyx' -o -name '*.pxd')
	$(BIN)/mypy
	@# import-linter must find the source folders, which the editable install hides.
	MESONPY_EDITABLE_SKIP=$(CURDIR)/$(BUILD) $(BIN)/lint-imports --no-cache

doc: .venv/installed
	$(INSTALL) $(EDITABLE) ".[doc]"
	$(BIN)/sphinx-build --fail-on-warning --builder html doc doc/_build/html

release-check: doc
	.ci/installs
	.ci/oldest

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) "cython>=3.3" "meson-python>=0.22" ninja $(COMPILER)
	$(INSTALL) $(EDITABLE) ".[dev]"
	touch $@
