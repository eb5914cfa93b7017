PYTHON ?= python3
ENGINE ?= builtin
RUNTIME ?= auto
STUDIES ?= $(sort $(wildcard config/studies/*.yaml))
SUITE ?= $(sort $(wildcard config/suite/*.yaml))
SUITE_STEPS ?= $(sort $(wildcard config/suite/steps/*.yaml))
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: first-look quick benchmark suite suite-steps reference reference-suite setup test-fast test test-slow test-cluster test-gpu test-windows lint perf base-image pins

# Only the example scenes can be built with Unity.
.DEFAULT_GOAL := $(if $(filter unity,$(ENGINE)),quick,first-look)

first-look: setup
	$(BIN)/mlagents-bench run config/studies/first-look.yaml --runtime $(RUNTIME)

quick: setup
	$(BIN)/mlagents-bench run config/studies/quick.yaml --engine $(ENGINE) --runtime $(RUNTIME)

benchmark: setup
	$(BIN)/mlagents-bench run $(STUDIES) --engine $(ENGINE) --runtime $(RUNTIME)

suite: setup
	$(BIN)/mlagents-bench run $(SUITE) --results results/suite --runtime $(RUNTIME)

suite-steps: setup
	$(BIN)/mlagents-bench run $(SUITE_STEPS) --results results/suite-steps --runtime $(RUNTIME)

# A published site's study folders hold the tables, the provenance and the report, and nothing of the host's paths.
reference: RUNTIME = docker
reference: STUDIES += config/examples/tune-rollerball.yaml
reference: setup
	set -e; for study in $(STUDIES); do \
	  name=$$(basename $$study .yaml); \
	  case $$name in tune-*) command=tune; name=$$name-tuned;; *) command=run;; esac; \
	  $(BIN)/mlagents-bench $$command $$study --engine $(ENGINE) --runtime $(RUNTIME); \
	  $(BIN)/mlagents-bench publish --to results/.site; \
	  mkdir -p results/reference; \
	  rm -rf results/reference/$$name; cp -r results/.site/$$name results/reference; \
	  (cd results/reference/$$name; rm -rf specs trainers findings.csv); \
	  [ $$name != rollerball-speedups ] || cp results/.site/figures/$$name/ranking.png results/reference/$$name; \
	done

# Each task's tables are kept as it ends. The overall figures are then made from all that are kept, whenever they ran.
reference-suite: RUNTIME = docker
reference-suite: setup
	set -e; for study in $(SUITE) $(SUITE_STEPS); do \
	  name=$$(basename $$study .yaml); \
	  case $$study in */steps/*) part=suite-steps;; *) part=suite;; esac; \
	  kept=results/reference/$$part; site=results/.$$part-site; \
	  $(BIN)/mlagents-bench run $$study --results results/$$part --runtime $(RUNTIME); \
	  $(BIN)/mlagents-bench publish --results results/$$part --to $$site; \
	  mkdir -p $$kept; rm -rf $$kept/$$name; cp -r $$site/$$name $$kept; \
	  rm -rf $$kept/$$name/index.html $$kept/$$name/animation; \
	  $(BIN)/mlagents-bench publish --results $$kept --to $$site; \
	  find $$site -maxdepth 1 \( -name index.html -o -name 'overall*.csv' \) -exec cp {} $$kept \; ; \
	  [ $$part != suite ] || find $$site -name speedups-seconds.png -exec cp {} $$kept \; ; \
	  rm -rf $$kept/*/specs $$kept/*/trainers $$kept/*/findings.csv; \
	done

setup: .venv/driver.done

test-fast: .venv/dev.done
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal tests/unit

# Tests that train take all cores, so only the others run side by side.
test: .venv/dev.done
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal tests/unit tests/e2e/offline
	$(BIN)/python -m pytest --ignore tests/e2e/offline tests/e2e

test-slow: .venv/dev.done
	$(BIN)/python -m pytest -m slow

test-cluster: .venv/dev.done
	tests/cluster/run

test-gpu: .venv/dev.done
	$(BIN)/python -m pytest -m gpu

test-windows: .venv/dev.done
	tests/native/under-wine

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=workflow/accelerator $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/snakefmt --check Snakefile workflow

perf: .venv/dev.done
	$(BIN)/python tests/perf $(PERF)

base-image:
	docker/make-base-image

pins: .venv/dev.done
	$(BIN)/python workflow/envs/update_pins.py

.venv/driver.done: workflow/envs/driver.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) --require-hashes --requirement workflow/envs/driver.txt
	$(PIP) --no-deps --editable .
	touch $@

.venv/dev.done: workflow/envs/dev.txt .venv/driver.done
	$(PIP) --require-hashes --requirement workflow/envs/dev.txt
	touch $@
