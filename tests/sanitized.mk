# The product's code under ASan and UBSan, as one archive for the unit tests and the fuzzers.

SANITIZED := $(BUILD)/sanitized
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
SANITIZED_OBJECTS := $(patsubst %.c,$(SANITIZED)/%.o,$(filter-out user/cli/% user/top/%,$(SOURCES)))

$(SANITIZED)/%.o: %.c Makefile tests/sanitized.mk | $(GENERATED)
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(COMPILE) $(SANITIZE) -MMD -MP -c -o $@ $<

$(SANITIZED)/user/kernel/programs.o: $(BUILD)/generated/sampler.skel.h
$(SANITIZED)/user/python/tables.o: $(BUILD)/generated/py_tables.inc
$(SANITIZED)/user/export/pprof.o $(SANITIZED)/user/export/perfetto.o: $(ENCODERS:=.h)
$(SANITIZED)/user/export/page.o: $(BUILD)/generated/page.html
$(SANITIZED)/user/export/page.o: private COMPILE += -Wa,-I$(BUILD)/generated

$(SANITIZED)/libpyebpf.a: $(SANITIZED_OBJECTS) $(filter $(BUILD)/generated/%,$(OBJECTS))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcsT $@ $^

-include $(wildcard $(SANITIZED)/*/*/*.d)
