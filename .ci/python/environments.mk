# The Python environments that tests and linters run in. NAME.in says what one needs, and NAME.lock fixes every
# version. After changing a NAME.in, run: make lock
#
#   tools        the linters, and what builds the wheel
#   oldest       the oldest releases that tuna supports
#   recent       the latest that it has been tested with
#   newest       the packages of "recent", in whatever releases PyPI has today
#   checkpoints  the quantisation tools, which cannot share an environment with the engines

ENVS := $(CURDIR)/.tools/python
TOOLS := $(ENVS)/tools/bin
CHECKPOINTS := $(CURDIR)/.tools/checkpoints
LOCKED := tools oldest recent checkpoints

UV := $(TOOLS)/uv --quiet --system-certs
CREATE = $(UV) venv --clear --python $(TOOLS)/python $(@D)
INSTALL = $(UV) pip install --python $(@D)/bin/python

# The engines come without their dependencies, most of which only a server needs. The stand-ins let their Python be
# imported all the same. The import leaves bytecode.
define PREPARE_ENGINES
cp internal/enginetest/testdata/stand_ins/sitecustomize.py $(@D)/lib/python3*/site-packages/
cd kernels && PYTHONPATH=engine-moe:vllm-moe:sglang-moe $(@D)/bin/python -c 'import vllm_moe, sglang_moe'
endef

.PHONY: lock environments $(ENVS)/newest/complete

environments: $(LOCKED:%=$(ENVS)/%/complete)

lock: $(ENVS)/tools/complete
	cd .ci/python && for name in $(LOCKED); do \
		$(UV) pip compile --no-header --no-annotate --python-platform linux --python-version 3.11 $$name.in -o $$name.lock || exit; \
	done

$(ENVS)/tools/complete: .ci/python/tools.lock
	python3 -m venv --clear $(@D)
	$(TOOLS)/pip install -q --no-deps -r $<
	@touch $@

$(ENVS)/oldest/complete $(ENVS)/recent/complete: $(ENVS)/%/complete: .ci/python/%.lock .ci/python/%-engines.txt | $(ENVS)/tools/complete
	$(CREATE)
	$(INSTALL) --no-deps -r $< -r .ci/python/$*-engines.txt
	$(PREPARE_ENGINES)
	@touch $@

$(ENVS)/newest/complete: | $(ENVS)/tools/complete
	$(CREATE)
	sed '/^-r/d; s/==.*//' .ci/python/common.in .ci/python/recent.in | $(INSTALL) --upgrade -r -
	sed 's/==.*//' .ci/python/recent-engines.txt | $(INSTALL) --upgrade --no-deps -r -
	$(PREPARE_ENGINES)

$(ENVS)/checkpoints/complete: .ci/python/checkpoints.lock | $(ENVS)/tools/complete
	$(CREATE)
	$(INSTALL) --no-deps -r $<
	@touch $@

$(CHECKPOINTS)/complete: $(ENVS)/checkpoints/complete $(addprefix python/tests/pretrained/,kinds.py writers.py small_models.py)
	rm -rf $(@D)
	PYTHONPATH=python/tests/pretrained $(<D)/bin/python -m kinds $(@D)
	@touch $@
