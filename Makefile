# gensim has no wheel for Python 3.14, so the first of these that is 3.11 to 3.13 is used.
CHECK_PYTHON := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name $(CHECK_PYTHON) 2>/dev/null && echo $$name && exit; done; echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: setup demo test test-fast test-hadoop test-network test-kubernetes test-lowest fuzz lint docs bench dist lock clean

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	@$(BIN)/python $(CHECK_PYTHON) 2>/dev/null || $(PYTHON) $(CHECK_PYTHON) || { \
		echo "corpusvec needs Python 3.11, 3.12 or 3.13, and $(PYTHON) is $$($(PYTHON) --version 2>&1)."; \
		echo "Install one, for instance with 'uv python install 3.13' or 'brew install python@3.13',"; \
		echo "and run make again. If it is not on PATH: make PYTHON=/path/to/python3.13"; exit 1; } >&2
	@$(BIN)/python $(CHECK_PYTHON) 2>/dev/null || $(PYTHON) -m venv --clear .venv
	test -x $(BIN)/pip || $(BIN)/python -m ensurepip --default-pip
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python scripts/install_conda.py java
	$(BIN)/python scripts/install_conda.py models
	$(BIN)/python -m compileall -q corpusvec sparkutils
	$(BIN)/corpusvec warm-up
	touch $@

.venv/peers: .venv/ready
	$(INSTALL) --editable '.[bench,teacher]'
	touch $@

.venv/teacher: .venv/ready
	$(INSTALL) --editable '.[teacher]'
	touch $@

.venv/docs: .venv/ready
	$(INSTALL) --editable '.[docs]'
	touch $@

demo: setup
	$(BIN)/corpusvec run demo --out out/demo --input "$$($(BIN)/corpusvec path sample)"
	@for word in war france three; do printf '\nNearest to "%s":\n' $$word; $(BIN)/corpusvec similar out/demo $$word; done

# Two processes, each of which starts its own Spark. A module stays in one process, to share its fixtures.
PARALLEL := --numprocesses 2 --dist loadfile

test: .venv/teacher
	$(BIN)/pytest $(PARALLEL)

test-fast: setup
	$(BIN)/pytest $(PARALLEL) -m "not slow"

# Runs the jobs on real YARN and HDFS daemons, whose jars Maven downloads. They use Kerberos if MIT's KDC is
# installed, unless AUTHENTICATION=simple.
test-hadoop: .venv/teacher .venv/hadoop/ready
	$(BIN)/pytest tests/hadoop

.venv/hadoop/ready: tests/hadoop/pom.xml | setup
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DoutputDirectory=$(abspath $(@D)) \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@

# Runs the jobs on three hosts in network namespaces, and disconnects one in mid-run. Needs root and iproute2.
test-network: setup
	$(BIN)/python scripts/install_conda.py program minio-server
	unshare --net $(BIN)/pytest tests/network

# Runs the jobs in the container image, against a real API server. Needs root, buildah and debootstrap.
test-kubernetes: setup
	$(BIN)/python scripts/install_conda.py program etcd kubernetes-client kubernetes-server minio-server
	$(BIN)/python tests/kubernetes/image.py
	$(BIN)/pytest tests/kubernetes

# Runs the suite on the lowest versions that pyproject.toml allows, including Spark 3.5.
LOWEST := .venv/lowest
test-lowest: setup
	$(INSTALL) uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --output-file $(LOWEST)/pins.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/pins.txt --editable '.[dev,ml,teacher]'
	$(LOWEST)/bin/python scripts/install_conda.py java
	$(LOWEST)/bin/python scripts/install_conda.py models
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/pytest $(TESTS)

# Runs every harness in tests/fuzz for FUZZ_SECONDS. Their corpora and crashing inputs are kept in .venv/fuzz.
FUZZ_SECONDS ?= 600
fuzz: setup
	$(INSTALL) --editable '.[fuzz]'
	set -e; for harness in tests/fuzz/fuzz_*.py; do \
		directory=.venv/fuzz/$$(basename $$harness .py); mkdir -p $$directory; \
		$(BIN)/python $$harness $$directory -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$$directory-; done

lint: .venv/teacher
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Regenerates docs/reference/ from the code, and builds the site in site/.
docs: .venv/docs
	$(BIN)/python scripts/generate_reference.py
	$(BIN)/mkdocs build --strict

# make bench DATA=DIRECTORY [BENCH=NAME] runs benchmarks/NAME.py. docs/results/data.md describes the directory.
DATA ?= ../shared/data
BENCH ?= headline
bench: .venv/peers
	$(BIN)/python -m benchmarks.$(BENCH) $(DATA)

dist: setup
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/corpusvec pack -o dist/environment.tar.gz

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		--output-file constraints.txt pyproject.toml

clean:
	rm -rf .venv dist site
