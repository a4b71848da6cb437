# From a checkout to a user's machine: packages, the demo, the manual, installation, the .deb and the wheel.
.PHONY: deps demo demo-parts installables install uninstall deb static-licenses wheel wheel-parts

PREFIX ?= /usr/local
SETS ?= build
STRIP ?= $(or $(patsubst %gcc,%strip,$(filter %-gcc,$(CC))),strip)
# Prefixes a command that writes under build/, in a target that may be run with sudo.
AS_USER := packaging/as-user
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# These build through a make of their own, which must not run beside another goal.
ifneq ($(and $(filter deps demo install,$(MAKECMDGOALS)),$(word 2,$(MAKECMDGOALS))),)
.NOTPARALLEL:
endif

deps:
	$(Q)packaging/install-deps $(SETS)

DEMO := $(BUILD)/demo

demo:
	$(Q)packaging/install-deps build demo
	+$(Q)$(AS_USER) $(SUBMAKE) demo-parts
	PYTHONPATH=$(DEMO) $(BUILD)/pyebpf record -o $(DEMO)/demo.data -- $(PYTHON) tests/workloads/demo/demo.py
	$(BUILD)/pyebpf report $(DEMO)/demo.data
	$(BUILD)/pyebpf export $(DEMO)/demo.data -o $(DEMO)/demo.html
	@printf '\nFor the flame graph, open %s in a browser.\n' '$(abspath $(DEMO)/demo.html)'

demo-parts: $(BUILD)/pyebpf $(DEMO)/fractal.so

$(DEMO)/fractal.so: tests/workloads/demo/fractal.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) -O2 -fomit-frame-pointer -shared -fPIC -o $@ $< \
		-I"$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')"

MANUAL := $(BUILD)/manual

# A cross-built binary cannot be asked for its --help.
ifeq ($(ARCH),$(HOST_ARCH))
RUNNABLE := $(BUILD)/pyebpf
else
RUNNABLE := build/pyebpf
.PHONY: $(RUNNABLE)
$(RUNNABLE):
	+$(Q)$(SUBMAKE) ARCH=$(HOST_ARCH) BUILD=build
endif

$(MANUAL)/records: $(RUNNABLE) packaging/manual/describe packaging/manual/help.awk
	$(call say,HELP,$@)
	@mkdir -p $(@D)
	$(Q)packaging/manual/describe $< >$@

$(MANUAL)/pyebpf.1: packaging/manual/man.awk $(MANUAL)/records packaging/manual/pyebpf.1.scd
	$(call say,MAN,$@)
	$(Q)awk -f $^ >$@.scd
	$(Q)scdoc <$@.scd >$@

$(MANUAL)/pyebpf.bash $(MANUAL)/pyebpf.zsh: $(MANUAL)/pyebpf.%: packaging/manual/%.awk $(MANUAL)/records \
		packaging/manual/pyebpf.%
	$(call say,AWK,$@)
	$(Q)awk -f $^ >$@

installables: $(BUILD)/pyebpf $(addprefix $(MANUAL)/pyebpf.,1 bash zsh)
	@:

# Debian's zsh looks in a directory of its own under /usr.
ZSH_DIR ?= share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
TO = $(DESTDIR)$(PREFIX)

install:
	+$(Q)$(AS_USER) $(SUBMAKE) installables
	install -D -m 755 $(BUILD)/pyebpf "$(TO)/bin/pyebpf"
	install -D -m 644 $(MANUAL)/pyebpf.1 "$(TO)/share/man/man1/pyebpf.1"
	install -D -m 644 $(MANUAL)/pyebpf.bash "$(TO)/share/bash-completion/completions/pyebpf"
	install -D -m 644 $(MANUAL)/pyebpf.zsh "$(TO)/$(ZSH_DIR)/_pyebpf"
	install -D -m 644 LICENSE "$(TO)/share/doc/pyebpf/LICENSE"

uninstall:
	rm -f "$(TO)/bin/pyebpf" "$(TO)/share/man/man1/pyebpf.1" "$(TO)/$(ZSH_DIR)/_pyebpf" \
		"$(TO)/share/bash-completion/completions/pyebpf" "$(TO)/share/doc/pyebpf/LICENSE"
	[ ! -d "$(TO)/share/doc/pyebpf" ] || rmdir --ignore-fail-on-non-empty "$(TO)/share/doc/pyebpf"

deb: installables
	$(Q)rm -rf $(BUILD)/deb
	+$(Q)$(SUBMAKE) --silent install DESTDIR=$(BUILD)/deb PREFIX=/usr
	$(Q)$(STRIP) $(BUILD)/deb/usr/bin/pyebpf
	$(Q)packaging/make-deb $(BUILD)/deb $(VERSION) $(ARCH)

static-licenses:
	@mkdir -p build/static
	packaging/static-licenses >build/static/LICENSES

# This machine's, and aarch64's too where its cross compiler and libraries are set up. ARCH= picks one.
CAN_CROSS = $(and $(wildcard $(CACHE)/vm/root-arm64/.provisioned),$(shell command -v aarch64-linux-gnu-gcc))
WHEEL_ARCHES = $(sort $(ARCH) $(if $(filter file,$(origin ARCH)),$(if $(CAN_CROSS),arm64)))

wheel:
	+$(Q)$(PYTHON) -B packaging/python/pyebpf_build.py build $(WHEEL_ARCHES)

wheel-parts: static
	@mkdir -p build/wheel/$(ARCH)
	$(Q)$(STRIP) -o build/wheel/$(ARCH)/pyebpf build/$(if $(filter $(HOST_ARCH),$(ARCH)),static,$(ARCH))/pyebpf
	$(Q)packaging/static-licenses >build/wheel/$(ARCH)/LICENSES
