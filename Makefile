VERSION := 0.1.0

HOST_ARCH := $(patsubst aarch64,arm64,$(shell uname -m))
ARCH ?= $(HOST_ARCH)
CACHE ?= $(or $(PYEBPF_CACHE),/var/cache/pyebpf-dev)
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
Q := $(if $(V),,@)
say = @$(if $(V),:,printf '  %-6s %s\n' $(1) $(2))

# A cross build is static, against the libraries in SYSROOT.
ifneq ($(ARCH),$(HOST_ARCH))
BUILD ?= build/$(ARCH)
SYSROOT ?= $(CACHE)/vm/root-$(ARCH)
CC := $(subst arm64,aarch64,$(ARCH))-linux-gnu-gcc --sysroot=$(SYSROOT)
STATIC := 1
endif
BUILD ?= build

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
COMPILE := -std=gnu11 -D_GNU_SOURCE -DPYEBPF_VERSION='"$(VERSION)"' -Iuser -I. -isystem $(BUILD)/generated $(WARNINGS)
COMPILE_BPF := -target bpf -mcpu=v3 -D__TARGET_ARCH_$(subst _64,,$(ARCH)) -I. -Wall -Wextra -Werror \
	-idirafter /usr/include/$(subst arm64,aarch64,$(HOST_ARCH))-linux-gnu
LIBS := -lbpf -ldw -lelf -lcapstone -liberty -llzma -lzstd -lxxhash -lz -pthread
ifdef STATIC
COMPILE += -DPYEBPF_STATIC
LIBS := -static $(LIBS) -lyajl_s
else
LIBS += -lyajl
endif

OTHER_ARCH := $(filter-out $(ARCH),x86_64 arm64)
SOURCES := $(filter-out %_$(OTHER_ARCH).c,$(sort $(wildcard user/*/*.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETONS := $(BUILD)/generated/sampler.skel.h $(BUILD)/generated/plain.skel.h
GENERATED := $(SKELETONS) $(BUILD)/generated/py_tables.inc $(BUILD)/generated/system_calls.inc

.DELETE_ON_ERROR:
.PHONY: all clean offsets static

all: $(BUILD)/pyebpf

include user/export/build.mk
include user/page/build.mk
include user/agent/build.mk

$(BUILD)/pyebpf: $(OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c Makefile
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/bpf/plain.bpf.o: COMPILE_BPF += -DPLAIN_PROGRAMS
$(BUILD)/bpf/sampler.bpf.o $(BUILD)/bpf/plain.bpf.o: bpf/sampler.bpf.c Makefile
	$(call say,BPF,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(COMPILE_BPF) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(SKELETONS): $(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call say,SKEL,$@)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(BUILD)/generated/py_tables.inc: $(sort $(wildcard offsets/$(ARCH)/*.inc))
	$(call say,JOIN,$@)
	@mkdir -p $(@D)
	$(Q)cat $^ >$@

$(BUILD)/generated/system_calls.inc:
	$(call say,LIST,$@)
	@mkdir -p $(@D)
	$(Q)echo | $(CC) -dM -E -include asm/unistd.h - | sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/CALL(\1)/p' | sort >$@

$(BUILD)/user/kernel/event_names.o: $(BUILD)/generated/system_calls.inc
$(BUILD)/user/kernel/programs.o: $(SKELETONS)
$(BUILD)/user/python/tables.o: $(BUILD)/generated/py_tables.inc

# A cross build is static already, and its objects must stay apart from the host's.
static:
	$(Q)$(MAKE) --no-print-directory BUILD=build/$(if $(filter $(HOST_ARCH),$(ARCH)),static,$(ARCH)) STATIC=1

offsets:
	$(PYTHON) offsets/generate.py

clean:
	rm -rf build

include packaging/build.mk
include tests/build.mk
include tests/vm/build.mk

-include $(OBJECTS:.o=.d) $(BUILD)/bpf/sampler.bpf.d $(BUILD)/bpf/plain.bpf.d
