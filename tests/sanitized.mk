# The product's code under ASan and UBSan: as an archive for the unit tests, as a command, and for the fuzzers once
# more with their tracing, which would make the command too slow to keep up with its targets.

SANITIZED := $(BUILD)/sanitized
TRACED := $(BUILD)/fuzz/traced
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
COMMAND_SOURCES := $(filter user/cli/% user/top/%,$(SOURCES))

.PHONY: sanitized
sanitized: $(SANITIZED)/pyebpf

$(SANITIZED)/pyebpf: $(COMMAND_SOURCES:%.c=$(SANITIZED)/%.o) $(SANITIZED)/libpyebpf.a
	$(call say,LINK,$@)
	$(Q)$(CLANG) $(SANITIZE) -o $@ $^ $(LIBS)

$(TRACED)/%.o: private SANITIZE += -fsanitize=fuzzer-no-link

define sanitized_rules
$1/%.o: %.c Makefile tests/sanitized.mk | $(GENERATED)
	$$(call say,CC,$$@)
	@mkdir -p $$(@D)
	$$(Q)$$(CLANG) $$(COMPILE) $$(SANITIZE) -MMD -MP -c -o $$@ $$<

$1/user/kernel/programs.o: $(SKELETONS)
$1/user/python/tables.o: $(BUILD)/generated/py_tables.inc
$1/user/foreign/pprof_reader.o $1/user/export/pprof.o $1/user/export/perfetto.o: $(ENCODERS:=.h)
$1/user/page/page.o: $(BUILD)/generated/page.html
$1/user/page/page.o: private COMPILE += -Wa,-I$(BUILD)/generated

$1/libpyebpf.a: $(patsubst %.c,$1/%.o,$(filter-out $(COMMAND_SOURCES),$(SOURCES))) $(filter $(BUILD)/generated/%,$(OBJECTS))
	$$(call say,AR,$$@)
	$$(Q)rm -f $$@ && $$(AR) rcsT $$@ $$^

-include $(wildcard $1/*/*/*.d)
endef

$(foreach folder,$(SANITIZED) $(TRACED),$(eval $(call sanitized_rules,$(folder))))
