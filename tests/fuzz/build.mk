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
FUZZ_RUNS_objects := 7000
FUZZ_RUNS_zip := 10000
FUZZ_RUNS_lines := 50000
FUZZ_RUNS_python_walk := 20000
FUZZ_LENGTH = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -runs=$(FUZZ_RUNS_$*))

.PHONY: fuzz $(FUZZERS:%=fuzz-%)
fuzz: $(FUZZERS:%=fuzz-%)

$(FUZZERS:%=$(FUZZ)/%_fuzz): $(FUZZ)/%: $(TRACED)/tests/fuzz/%.o $(TRACED)/libpyebpf.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer $(WRAPPED:%=-Wl,--wrap=%) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

$(FUZZ)/python_walk_fuzz: $(TRACED)/tests/replay/snapshot.o

# It copies live interpreters, whose memory differs a little each time. So its short runs differ too, but a
# finding replays, since an input names reads and not addresses.
OBJECTS_PARTS := $(addprefix tests/fuzz/,hostile_memory object_readings subject)
$(FUZZ)/objects_fuzz: $(OBJECTS_PARTS:%=$(TRACED)/%.o)
$(FUZZ)/objects_fuzz: private WRAPPED := remote_read_some remote_read_sparse remote_renew remote_is_exhausted
# Which way the stand-in for the reader goes is no news, and tracing it would halve the speed.
$(TRACED)/tests/fuzz/hostile_memory.o: private SANITIZE += -fno-sanitize=fuzzer-no-link
lint-tidy: $(OBJECTS_PARTS:%=$(BUILD)/lint/%.tidy)

$(FUZZ)/seeds.stamp: tests/fuzz/seeds.py tests/fuzz/specimen.c tests/fuzz/extension.c tests/support/capture.py $(REPLAY) \
		tests/replay/program.py $(addprefix tests/fuzz/objects_,program.py tasks.py extension.c)
	$(call say,SEEDS,$(FUZZ)/seeds)
	$(Q)rm -rf $(FUZZ)/seeds && PYTHONPATH=tests $(PYTHON) -B $< $(FUZZ)/seeds $(REPLAY) && touch $@

$(FUZZERS:%=fuzz-%): fuzz-%: $(FUZZ)/%_fuzz $(FUZZ)/seeds.stamp
	$(Q)$(if $(FUZZ_SECONDS),,rm -rf $(FUZZ)/$*-short &&) corpus=$(FUZZ)/$*-$(if $(FUZZ_SECONDS),long,short) && \
	mkdir -p $$corpus && $< $(FUZZ_LENGTH) -timeout=20 -malloc_limit_mb=512 -close_fd_mask=2 \
		-artifact_prefix=$(FUZZ)/$*- $$corpus $(FUZZ)/seeds/$* 2>$(FUZZ)/$*.log || \
		{ tail -n 80 $(FUZZ)/$*.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $(FUZZ)/$*.log)"
