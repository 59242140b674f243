# make run      tune Llama-70B, or replay a recording of that where there is no GPU
# make test     the tests that need no GPU
# make test-gpu those that do
# make bench    verify, tune and time on one card, as in: make bench GPU=a6000

GPU ?=
SHAPES ?= llama70b.yaml
TIME ?= 4m
# What `make bench` runs, each for TIME. A + joins settings.
FORMATS ?= format=fp4 format=int4+group=128 format=nf4

TUNA := bin/tuna
NVRTC := .tools/nvrtc
PROBLEMS = $(if $(GPU),--gpu "$(GPU)") --shapes "$(SHAPES)"

.PHONY: build nvrtc any-nvrtc run test test-gpu test-python test-slurm bench lint

build:
	go build -o $(TUNA) ./cmd/tuna

nvrtc: $(NVRTC)/complete

# 12.9 is the one version that compiles for every card.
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
	go test -p 1 -count=1 -run GPU ./internal/gputest ./internal/bundle
	@if python3 -c 'import pytest, torch' 2>/dev/null; then \
		cd python && PATH="$(CURDIR)/bin:$$PATH" python3 -m pytest -q tests/gpu; \
	else \
		echo "Skipped the Python package's GPU tests, which need PyTorch and pytest."; \
	fi

# Needs PyTorch and pytest.
test-python: any-nvrtc
	cd python && PATH="$(CURDIR)/bin:$$PATH" python3 -m pytest -q

# Needs root: it installs Slurm from Debian, and starts a cluster of one node on loopback.
test-slurm: build
	examples/slurm/test.sh "$(CURDIR)/$(TUNA)"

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
