PYTHON ?= python3
CORES ?= 2
BIN := .venv/bin

.PHONY: demo test test-all lint docs bench bench-scale schema

demo: .venv/.installed
	@test -d results/demo/pretrained || echo "The demo downloads three models, 0.8 GB in all, then runs for 5 to 9 minutes."
	@$(BIN)/snakemake --configfile presets/demo.yaml --cores $(CORES) --quiet rules host
	@echo; cat results/demo/tables/table2.md
	@echo
	@echo "results/demo/report.html has every table and figure, and results/demo/runs each run's"
	@echo "model, predictions and record. Next:"
	@echo
	@echo "  source .venv/bin/activate"
	@echo "  ckbc complete results/demo/runs/example/flan_t5/ecbrf/15/seed1/model whisk UsedFor"
	@echo "  snakemake table7 --cores $(CORES) --configfile presets/cpu.yaml    # real data, about an hour"

# The tests start hundreds of processes, which should not each compile the package.
test: lint docs
	$(BIN)/python -m compileall -q workflow_scripts
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile

# Real data comes from CKBC_RAW_DIR. A test that lacks its data or program is skipped, and says so.
test-all: lint docs .venv/transformers-4.56
	$(BIN)/pytest -rs

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules

docs: .venv/.installed-docs
	$(BIN)/mkdocs build

bench: .venv/.installed-bench .venv/transformers-4.56
	$(BIN)/python -m benchmarks.run --out results/bench.json $(if $(KEY),--key $(KEY))

bench-scale: .venv/.installed
	$(BIN)/python -m benchmarks.scale --out results/scale.json

schema: .venv/.installed
	$(BIN)/python -m ckbc.config.schema > rules/config.schema.json
	$(BIN)/python docs/config_page.py > docs/reference/config.md

.venv/.installed: envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "ckbc needs Python 3.11 or later, and this is %d.%d. Name a newer one: make PYTHON=python3.11 ..." \
	  % sys.version_info[:2])'
	@echo "Setting up .venv. It downloads about 0.5 GB of packages, or 3 GB where PyTorch comes with CUDA."
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.txt --editable .
	@touch $@

.venv/.installed-%: envs/requirements-%.txt .venv/.installed
	$(BIN)/pip install --quiet --requirement $<
	@touch $@

.venv/transformers-4.56: envs/requirements-group-beam-search.txt | .venv/.installed
	$(BIN)/pip install --quiet --no-deps --upgrade --target $@ --requirement $<

.SECONDARY:
