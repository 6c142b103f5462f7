# Every target sets up its own environment in $(VENV). They need git, and Python 3.11 or newer; `demo` runs on 3.10.
PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin
MODEL := ibm-granite/granite-4.0-350m
# The installs compile nothing, so without this every start of Python would compile torch and the harness anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test lint pytest bench bench-vllm

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: setup.cfg setup.py | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile "$(TORCH)" -e ".[hf,report]"
	touch $@

$(VENV)/.dev: setup.cfg setup.py | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile "$(TORCH)" -e ".[hf,builder,report,dev]"
	touch $@

# One sample each of LongCodeU, GraphCode and CodeReach. The short reply budget keeps a looping model from taking long.
demo: $(VENV)/.demo
	$(BIN)/lm_eval --tasks longcodeu_dra_t2,graphcode_downstream_1hop,codereach_signature --limit 1 \
		--model hf --model_args pretrained=$(MODEL),dtype=float32 --device cpu --gen_kwargs max_gen_toks=256 \
		--log_samples --output_path runs/demo
	$(BIN)/longcode report runs/demo --out runs/demo-report

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

check: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal -m "not slow and not network"

test: $(VENV)/.dev
	$(MAKE) -j2 lint pytest

pytest: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.overhead
	$(BIN)/python -m benchmarks.ladder
	$(BIN)/python -m benchmarks.billing
	$(BIN)/python -m benchmarks.replicas
	$(BIN)/python -m benchmarks.hf_cache
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.agent_cache --engine hf

# vLLM is no dependency of the tests, so name the Python of an environment that has it and this package.
bench-vllm:
	$(PYTHON) -m benchmarks.engine --profile
	$(PYTHON) -m benchmarks.engine --profile --wide
	$(PYTHON) -m benchmarks.engine_reads
	$(PYTHON) -m benchmarks.agent_cache --engine vllm
