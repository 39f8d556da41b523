PYTHON ?= python3
BIN := .venv/bin
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: install demo test test-quick test-lowest test-system test-browser test-hosts test-programs image-inputs lint docs bench lock

install: .venv/installed

.venv/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements/dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	touch $@

demo: install
	$(BIN)/distsom demo

test: install
	$(BIN)/pytest --ignore=tests/system --numprocesses=2 --dist=loadfile --no-loadscope-reorder --max-worker-restart=0

# Some tests of every package, for use between edits.
QUICK := data/test_carried.py data/test_columns.py data/test_readers.py data/test_writers.py numerics/test_grid.py \
	numerics/test_solvers.py passes models/test_som.py models/test_kmeans.py models/test_rbf.py models/test_files.py \
	models/test_transitions.py rows/test_samples.py jobs/test_accounts.py \
	engines/test_internals.py interface/test_cli.py interface/test_plot.py \
	interface/test_explore.py::test_the_printed_commands_give_the_same_files

test-quick: install
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(addprefix tests/,$(QUICK))

# The readers, the writers and the models, on the lowest versions that pyproject.toml allows.
test-lowest: .venv-lowest/installed
	PYTHONPATH=$(CURDIR) .venv-lowest/bin/pytest --numprocesses=2 --dist=loadfile tests/data tests/passes tests/interface/test_report.py \
		$(addprefix tests/models/test_,files.py first_release.py kmeans.py rbf.py state.py)

.venv-lowest/installed: pyproject.toml requirements/lowest.txt
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/pip install --quiet --disable-pip-version-check -r requirements/lowest.txt
	touch $@

# Needs the programs and settings that docs/development.md lists.
test-system: image-inputs test-browser
	$(MAKE) --jobs=2 --keep-going --output-sync test-hosts test-programs

# A dashboard draws without pause, and stops answering on a busy machine. So these run alone.
BROWSER := tests/system/test_browser.py

test-browser: install
	$(BIN)/pytest $(BROWSER)

# These have networks of their own and often only wait, so they run beside the others.
HOSTS := tests/system/test_hosts.py tests/system/test_slurm.py

test-hosts:
	$(BIN)/pytest $(HOSTS)

test-programs:
	$(BIN)/pytest tests/system $(addprefix --ignore=,$(BROWSER) $(HOSTS))

image-inputs: build/image/fetched

build/image/fetched: requirements/runtime.txt tests/system/fetch-image-inputs.sh | .venv/installed
	tests/system/fetch-image-inputs.sh build/image

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/make_reference.py

.venv-bench/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --upgrade "pip>=25.1"
	.venv-bench/bin/pip install --quiet --constraint requirements/runtime.txt --group bench -e ".[ray,formats]"
	touch $@

# For example: make bench ARGS="som kmeans"
bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

# Needs uv.
lock:
	$(LOCK) --all-extras --group dev -o requirements/dev.txt
	$(LOCK) --all-extras --constraint requirements/dev.txt -o requirements/runtime.txt
	$(subst --universal,--resolution lowest-direct,$(LOCK)) --extra formats --group test -o requirements/lowest.txt
