# make lab     open the first tutorial in JupyterLab
# make test    run the tests; MXNET=1.6.0 or 2.0.0b1 picks another release, TESTS=... some files
# make quick   run the tests that need no trial and no browser
# make lint    ruff, strict mypy and import-linter
# make bench   measure what watching and trials cost
# make tutorials   store fresh outputs in the notebooks

MXNET ?= 1.9.1
EXTRAS ?= cpu,lab,frontends,onnx,test
VENV ?= .venv-$(MXNET)
BIN := $(VENV)/bin

# MXNet needs NumPy 1, which ends at Python 3.12.
SUITS := import sys; sys.exit(not (3, 8) <= sys.version_info < (3, 13))
PYTHON ?= $(shell for python in python3 python3.11 python3.12 python3.10 python3.9 python3.8; \
	do $$python -c '$(SUITS)' 2>/dev/null && echo $$python && break; done)

.PHONY: lab test quick lint bench tutorials install

install: $(VENV)/has-$(EXTRAS)

lab: install
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB) notebooks/01_quickstart.ipynb

test: install
	$(BIN)/pytest -n 2 $(TESTS)

quick: install
	$(BIN)/pytest -n 2 tests/core/test_flow.py tests/planning/test_plan_search.py tests/logs tests/source tests/views tests/test_report.py \
		tests/fixes/test_edits.py tests/trials/test_ordering.py tests/trials/test_search.py \
		--ignore tests/logs/test_live_errors.py --ignore tests/views/browser

lint: $(VENV)/has-cpu,lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-cpu,test,libraries
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/diagnosis.py
	$(BIN)/python benchmarks/trials.py
	$(BIN)/python benchmarks/values.py
	$(BIN)/python benchmarks/ports.py
	$(BIN)/python benchmarks/plans.py

tutorials: install
	$(BIN)/python tests/tutorials.py

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]" mxnet==$(MXNET)
	touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "MXNet needs Python 3.8 to 3.12: set PYTHON=..." >&2; exit 2; }
	$(PYTHON) -m venv $(VENV)
