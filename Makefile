# make run          tune Llama-70B, or replay a recording of that where there is no GPU
# make test         the Go tests that need no GPU
# make test-gpu     the tests that do
# make test-python  the Python tests, with the locked PyTorch, transformers and vLLM, which it installs
# make test-newest  all that depends on Python, with the releases that PyPI has today
# make test-oldest  the same, with the oldest releases that tuna supports
# make dist         a wheel in dist/, for users who have pip and no Go
# make bench        verify, tune and time on one card, as in: make bench GPU=a6000

GPU ?=
SHAPES ?= llama70b.yaml
TIME ?= 4m
# What `make bench` runs, each for TIME. A + joins settings.
FORMATS ?= format=fp4 format=int4+group=128 format=nf4

GO_TEST ?= go test

TUNA := bin/tuna
NVRTC := .tools/nvrtc
PROBLEMS = $(if $(GPU),--gpu "$(GPU)") --shapes "$(SHAPES)"

.PHONY: build nvrtc any-nvrtc run bench dist lint
.PHONY: test test-race test-gpu test-python test-newest test-oldest test-oldest-briefly test-install test-slurm

build:
	go build -o $(TUNA) ./cmd/tuna

include .ci/python/environments.mk

nvrtc: $(NVRTC)/complete

# 12.9 compiles for sm_70, which 13 drops, and for every later card but sm_88 and sm_110.
$(NVRTC)/complete:
	@echo "Fetching NVRTC 12.9 into $(NVRTC)"; rm -rf $(NVRTC); \
	if python3 -m pip --version >/dev/null 2>&1; then \
		python3 -m pip install -q --target $(NVRTC) nvidia-cuda-nvrtc-cu12==12.9.86; \
	elif conda=$$(command -v micromamba || command -v conda); then \
		"$$conda" create -y -p "$(CURDIR)/$(NVRTC)" --override-channels -c conda-forge cuda-nvrtc=12.9.86; \
	else \
		echo "That needs pip, micromamba or conda. Install one, or set TUNA_NVRTC to a libnvrtc.so." >&2; exit 1; \
	fi
	@touch $@

any-nvrtc: build
	@$(TUNA) gpus --json | grep -q '"nvrtc":' || $(MAKE) --no-print-directory nvrtc

run: any-nvrtc
	@if [ -n "$(GPU)" ] || $(TUNA) gpus --check 2>/dev/null; then \
		set -x; $(TUNA) tune $(PROBLEMS) --time $(TIME); \
	else \
		echo "There is no GPU here, so this replays times that were recorded on an H100."; \
		set -x; $(TUNA) tune --replay examples/recordings --db bin/replay.db; \
	fi

bench: any-nvrtc
	@set -e; for format in $(FORMATS); do \
		sets=$$(echo "+$$format" | sed 's/+/ --set /g'); \
		$(TUNA) verify $(PROBLEMS) $$sets --sample 2 --searched >&2; \
		$(TUNA) tune $(PROBLEMS) $$sets --time $(TIME) >&2; \
		$(TUNA) bench $(PROBLEMS) $$sets --no-batch --min-time 100ms --timeout 700ms --format markdown; echo; \
	done

# auditwheel names the wheel after the oldest glibc that it runs on.
dist: $(ENVS)/tools/complete
	rm -rf bin/wheel dist/tuna_autotuner-*.whl
	$(TOOLS)/python -m build --wheel --no-isolation --outdir bin/wheel
	PATH="$(TOOLS):$$PATH" auditwheel repair --wheel-dir dist bin/wheel/*.whl

# Tests that need PyTorch, Triton or an engine use TUNA_PYTHON or python3, and skip if it lacks them.
test: any-nvrtc
	$(GO_TEST) -skip '^TestGPU.' ./...
	@echo "Skipped the tests that need a GPU, which make test-gpu runs."

# The packages that start goroutines. The Python evaluator's tests that need Triton take minutes, and are left out.
CONCURRENT := ./tuner ./paramstore/... ./internal/shutdown ./internal/gpu/... ./internal/evaluate/... ./internal/commands/...
CONCURRENT += ./internal/output/results

test-race: any-nvrtc
	$(GO_TEST) -race -skip '^TestGPU.|Triton|DryRun|Compile|Toolchain' $(CONCURRENT)

PYTEST = PATH="$(CURDIR)/bin:$$PATH" TUNA_CHECKPOINTS=$(CHECKPOINTS) "$${TUNA_PYTHON:-python3}" -m pytest -q

# One package at a time, since some tests need the card to themselves.
test-gpu: any-nvrtc
	$(TUNA) gpus --check
	$(GO_TEST) -p 1 -count=1 -run GPU ./cmd/tuna ./internal/evaluate/python ./internal/gputest ./internal/output/bundle
	@if "$${TUNA_PYTHON:-python3}" -c 'import pytest, torch' 2>/dev/null; then \
		$(PYTEST) python/tests/gpu; \
	else \
		echo "Skipped the Python package's GPU tests, which need PyTorch and pytest."; \
	fi

test-python: export TUNA_PYTHON = $(ENVS)/recent/bin/python
test-newest: export TUNA_PYTHON = $(ENVS)/newest/bin/python
test-oldest test-oldest-briefly: export TUNA_PYTHON = $(ENVS)/oldest/bin/python

# One test downloads a small model from Hugging Face.
test-python: any-nvrtc $(ENVS)/recent/complete $(CHECKPOINTS)/complete
	$(PYTEST)

test-newest test-oldest: test-%: any-nvrtc $(ENVS)/%/complete $(CHECKPOINTS)/complete
	$(GO_TEST) -count=1 -skip '^TestGPU.' ./internal/evaluate/python ./internal/enginetest ./internal/model/...
	$(GO_TEST) -count=1 -run '^TestTritonDryRun|^TestProgram' ./cmd/tuna
	$(PYTEST)

test-oldest-briefly: any-nvrtc $(ENVS)/oldest/complete
	$(GO_TEST) ./internal/evaluate/python -run '^TestTuningATritonKernel|DryRunRejects'
	$(GO_TEST) ./internal/enginetest -run FindsAndReads
	$(GO_TEST) ./cmd/tuna -run '^TestProgramIsRecorded'

# It installs the last commit from a git URL, and the working tree as a wheel.
test-install: dist
	python/tests/install.sh dist/tuna_autotuner-*.whl

# Needs root: it installs Slurm from Debian, and starts a cluster of one node on loopback.
test-slurm: build
	examples/slurm/test.sh "$(CURDIR)/$(TUNA)"

# Needs golangci-lint 2.
lint: $(ENVS)/tools/complete
	go vet ./...
	golangci-lint run ./...
	$(TOOLS)/ruff check .
	$(TOOLS)/ruff format --check --exclude "*.md" .
	$(TOOLS)/mypy
	find kernels/gemm kernels/moe -name "*.cu*" | xargs $(TOOLS)/clang-format --dry-run --Werror
