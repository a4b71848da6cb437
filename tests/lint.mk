# `make -j lint`. clang-tidy is the slow part, so each file has a stamp that depends on its headers.

LINT := $(BUILD)/lint
TOOL = PATH="$$PATH:$(CACHE)/tools/bin"
SCRIPTS = $(shell grep -rlIE '^.!.*\b(ba)?sh$$' tests packaging .ci --exclude-dir=node_modules) tests/env/lib.sh
# offsets/probe.c needs CPython's headers, and the specimens are inputs, not programs.
TIDIED := $(wildcard user/*/*.c bpf/*.c tests/unit/*.c tests/fuzz/*_fuzz.c tests/live/*.c tests/replay/*.c)
LINTERS := $(addprefix lint-,format tidy layers macros python shell js go offsets)

.PHONY: lint $(LINTERS)
lint: $(LINTERS)

lint-format:
	$(call say,LINT,clang-format)
	$(Q)clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDIED:%.c=$(LINT)/%.tidy)

TIDY_FLAGS = $(COMPILE)
$(LINT)/bpf/%: private TIDY_FLAGS = $(COMPILE_BPF)

# The analyzer's usual limit on the paths through one function makes it take most of ten minutes.
TIDY_LIMIT := -Xclang -analyzer-config -Xclang max-nodes=40000

$(LINT)/%.tidy: %.c $(wildcard .clang-tidy */.clang-tidy) | $(GENERATED)
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_LIMIT) -fno-caret-diagnostics
	@touch $@

lint-layers:
	$(call say,LINT,layers)
	$(Q)$(PYTHON) -B tests/layers.py user

lint-macros:
	$(call say,LINT,macros)
	$(Q)$(PYTHON) -B tests/macros.py $(C_FILES)

lint-python:
	$(call say,LINT,python)
	$(Q)$(TOOL) ruff check --quiet
	$(Q)$(TOOL) ruff format --check --quiet
	$(Q)$(TOOL) mypy --no-error-summary --cache-dir $(LINT)/mypy offsets/generate.py tests/layers.py tests/macros.py packaging/python

lint-shell:
	$(call say,LINT,shellcheck)
	$(Q)shellcheck --external-sources $(sort $(SCRIPTS))

lint-js:
	$(call say,LINT,js)
	$(Q)tests/env/lint-js

lint-go:
	$(call say,LINT,gofmt)
	$(Q)changes=$$($(TOOL) gofmt -d tests/agent/collector) && [ -z "$$changes" ] || { echo "$$changes"; exit 1; }

lint-offsets:
	$(call say,LINT,offsets)
	$(Q)$(PYTHON) offsets/generate.py --check

-include $(wildcard $(TIDIED:%.c=$(LINT)/%.tidy.d))
