# `make fuzz` is a short run that repeats exactly. `make fuzz FUZZ_SECONDS=600` runs each target that
# long, and keeps its corpus. To replay a finding: build/fuzz/NAME_fuzz build/fuzz/NAME-crash-HASH

FUZZ := $(BUILD)/fuzz
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_RUNS_capture := 5000
FUZZ_RUNS_cfi := 50000
FUZZ_RUNS_dwarf := 4000
FUZZ_RUNS_elf := 4000
FUZZ_RUNS_gdb_jit := 10000
FUZZ_RUNS_method_tables := 5000
FUZZ_RUNS_zip := 10000
FUZZ_RUNS_lines := 50000
FUZZ_RUNS_python_walk := 20000
FUZZ_LENGTH = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -runs=$(FUZZ_RUNS_$*))

.PHONY: fuzz $(FUZZERS:%=fuzz-%)
fuzz: $(FUZZERS:%=fuzz-%)

$(FUZZERS:%=$(FUZZ)/%_fuzz): $(FUZZ)/%: $(SANITIZED)/tests/fuzz/%.o $(SANITIZED)/libpyebpf.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

$(FUZZ)/python_walk_fuzz: $(SANITIZED)/tests/replay/snapshot.o

$(FUZZ)/seeds.stamp: tests/fuzz/seeds.py tests/fuzz/specimen.c tests/fuzz/extension.c tests/support/capture.py $(REPLAY) \
		tests/replay/program.py
	$(call say,SEEDS,$(FUZZ)/seeds)
	$(Q)rm -rf $(FUZZ)/seeds && PYTHONPATH=tests $(PYTHON) -B $< $(FUZZ)/seeds $(REPLAY) && touch $@

$(FUZZERS:%=fuzz-%): fuzz-%: $(FUZZ)/%_fuzz $(FUZZ)/seeds.stamp
	$(Q)$(if $(FUZZ_SECONDS),,rm -rf $(FUZZ)/$*-short &&) corpus=$(FUZZ)/$*-$(if $(FUZZ_SECONDS),long,short) && \
	mkdir -p $$corpus && $< $(FUZZ_LENGTH) -timeout=20 -malloc_limit_mb=512 -close_fd_mask=2 \
		-artifact_prefix=$(FUZZ)/$*- $$corpus $(FUZZ)/seeds/$* 2>$(FUZZ)/$*.log || \
		{ tail -n 80 $(FUZZ)/$*.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $(FUZZ)/$*.log)"
