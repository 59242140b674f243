# make run      tune Llama-70B, or replay a recording of that where there is no GPU
# make test     the tests that need no GPU
# make test-gpu those that do
# make dist     a wheel in dist/, for users who have pip and no Go
# make test-engines  those that need Triton, vLLM and SGLang, which it installs
# make test-checkpoints  those that need transformers and the quantisation tools, which it installs
# make test-vllm  those of the vLLM plugin, with the oldest and the newest vLLM
# make bench    verify, tune and time on one card, as in: make bench GPU=a6000

GPU ?=
SHAPES ?= llama70b.yaml
TIME ?= 4m
# What `make bench` runs, each for TIME. A + joins settings.
FORMATS ?= format=fp4 format=int4+group=128 format=nf4

TUNA := bin/tuna
NVRTC := .tools/nvrtc
PROBLEMS = $(if $(GPU),--gpu "$(GPU)") --shapes "$(SHAPES)"

.PHONY: build nvrtc any-nvrtc run test test-gpu test-python test-engines test-checkpoints test-slurm dist test-dist bench lint
.PHONY: test-with-oldest test-with-newest test-vllm test-vllm-oldest test-vllm-newest

build:
	go build -o $(TUNA) ./cmd/tuna

nvrtc: $(NVRTC)/complete

# 12.9 compiles for sm_70, which 13 drops, and for every later card but sm_88 and sm_110.
$(NVRTC)/complete:
	@echo "Fetching NVRTC 12.9 into $(NVRTC)"; rm -rf $(NVRTC); \
	if conda=$$(command -v micromamba || command -v conda); then \
		"$$conda" create -y -p "$(CURDIR)/$(NVRTC)" --override-channels -c conda-forge cuda-nvrtc=12.9; \
	elif python3 -m pip --version >/dev/null 2>&1; then \
		python3 -m pip install -q --target $(NVRTC) 'nvidia-cuda-nvrtc-cu12==12.9.*'; \
	else \
		echo "That needs micromamba, conda or pip. Install one, or set TUNA_NVRTC to a libnvrtc.so." >&2; exit 1; \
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

test: any-nvrtc
	go test -skip '^TestGPU.' ./...

# One package at a time, since some tests need the card to themselves.
test-gpu: any-nvrtc
	$(TUNA) gpus --check
	go test -p 1 -count=1 -run GPU ./cmd/tuna ./internal/evaluate/python ./internal/gputest ./internal/output/bundle
	@if python3 -c 'import pytest, torch' 2>/dev/null; then \
		cd python && PATH="$(CURDIR)/bin:$$PATH" python3 -m pytest -q tests/gpu; \
	else \
		echo "Skipped the Python package's GPU tests, which need PyTorch and pytest."; \
	fi

# Needs PyTorch and pytest.
test-python: any-nvrtc
	cd python && PATH="$(CURDIR)/bin:$$PATH" python3 -m pytest -q

# An environment for each end of the releases that tuna supports. The engines come without their dependencies, most
# of which only a server needs; the stand-ins let their Python be imported all the same. The import leaves bytecode.
UV_INSTALL = $(@D)/bin/uv pip install -q --native-tls --python $(@D)/bin/python

.tools/python/%/complete: .ci/python/%.txt .ci/python/common.txt .ci/python/%-engines.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install -q uv
	$(UV_INSTALL) -r $<
	$(UV_INSTALL) --no-deps -r .ci/python/$*-engines.txt
	cp internal/enginetest/testdata/stand_ins/sitecustomize.py $(@D)/lib/python3*/site-packages/
	cd kernels && PYTHONPATH=engine-moe:vllm-moe:sglang-moe ../$(@D)/bin/python -c 'import vllm_moe, sglang_moe'
	@touch $@

# These are slow, so the oldest releases run only the main tests. ENGINE_TESTS=. TRITON_TESTS=. runs all.
test-engines: test-with-oldest test-with-newest
test-with-oldest: ENGINE_TESTS := FindsAndReads
test-with-oldest: TRITON_TESTS := TuningATritonKernel|DryRunRejects
test-with-newest: ENGINE_TESTS := .
test-with-newest: TRITON_TESTS := Triton|DryRun|Compile|Toolchain
test-with-%: export TUNA_PYTHON = $(CURDIR)/.tools/python/$*/bin/python

test-with-oldest test-with-newest: test-with-%: any-nvrtc .tools/python/%/complete
	go test ./internal/evaluate/python -run '$(TRITON_TESTS)'
	go test ./cmd/tuna -run TestTritonDryRun
	go test ./internal/enginetest -run '$(ENGINE_TESTS)'
	$(if $(filter newest,$*),go test ./internal/shapes/hfconfig)

.tools/python/checkpoints/complete: .ci/python/checkpoints.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install -q uv
	$(UV_INSTALL) -r $<
	@touch $@

CHECKPOINTS := .tools/checkpoints

$(CHECKPOINTS)/complete: .tools/python/checkpoints/complete $(addprefix python/tests/pretrained/,kinds.py writers.py small_models.py)
	rm -rf $(@D)
	cd python && PYTHONPATH=src:tests:tests/pretrained ../$(<D)/bin/python -m kinds ../$(@D)
	@touch $@

# One test downloads a small model from Hugging Face.
test-checkpoints: export TUNA_PYTHON = $(CURDIR)/.tools/python/checkpoints/bin/python
test-checkpoints: build $(CHECKPOINTS)/complete
	cd python && TUNA_CHECKPOINTS=../$(CHECKPOINTS) "$$TUNA_PYTHON" -m pytest -q tests/pretrained

test-vllm: test-vllm-oldest test-vllm-newest
test-vllm-%: export TUNA_PYTHON = $(CURDIR)/.tools/python/$*/bin/python

test-vllm-oldest test-vllm-newest: test-vllm-%: build $(CHECKPOINTS)/complete .tools/python/%/complete
	cd python && TUNA_CHECKPOINTS=../$(CHECKPOINTS) "$$TUNA_PYTHON" -m pytest -q tests/in_vllm

# Needs root: it installs Slurm from Debian, and starts a cluster of one node on loopback.
test-slurm: build
	examples/slurm/test.sh "$(CURDIR)/$(TUNA)"

dist:
	go build -trimpath -ldflags=-s -o bin/dist/tuna ./cmd/tuna
	rm -f dist/tuna_autotuner-*.whl
	go run ./tools/wheel bin/dist/tuna dist

# Needs Python's venv module, and fetches NVRTC with pip.
test-dist: dist
	tools/wheel/test.sh dist/tuna_autotuner-*.whl

bench: any-nvrtc
	@set -e; for format in $(FORMATS); do \
		sets=$$(echo "+$$format" | sed 's/+/ --set /g'); \
		$(TUNA) verify $(PROBLEMS) $$sets --sample 2 --searched >&2; \
		$(TUNA) tune $(PROBLEMS) $$sets --time $(TIME) >&2; \
		$(TUNA) bench $(PROBLEMS) $$sets --no-batch --min-time 100ms --timeout 700ms --format markdown; echo; \
	done

# Needs golangci-lint 2, ruff and mypy.
lint:
	go vet ./...
	golangci-lint run ./...
	cd python && ruff check --config pyproject.toml .. && ruff format --check --config pyproject.toml --exclude "*.md" .. && mypy
