# Tests and linters.
.PHONY: format test test-full test-sanitized test-wheels

C_FILES = $(shell find bpf user vmlinux offsets tests -name '*.[ch]' -not -path '*/node_modules/*')

format:
	@clang-format -i $(C_FILES)

# Otherwise pyebpf would run each workload as the invoking user, who cannot read the tests' directories.
AS_ROOT := env -u SUDO_UID -u SUDO_GID

# The quick suite needs only Debian's packages.
test: SUITE := -m 'not full'
test-sanitized: export PYEBPF := $(abspath $(BUILD)/sanitized/pyebpf)

# Under sudo, packages are installed as root and the build is the invoking user's.
test test-full test-sanitized:
	$(Q)packaging/install-deps build test
	+$(Q)$(AS_USER) $(SUBMAKE) all replay test-unit $(if $(filter %-sanitized,$@),sanitized)
	$(AS_ROOT) $(PYTHON) -B -m pytest -q -n 2 --ignore tests/vm --ignore tests/wheels $(SUITE) $(PYTEST_ARGS); \
		status=$$?; $(AS_USER) true; exit $$status

# The tests that need packages from PyPI.
test-wheels:
	$(Q)packaging/install-deps build test
	$(Q)tests/env/provision wheels
	+$(Q)$(AS_USER) $(SUBMAKE) all
	$(AS_ROOT) $(PYTHON) -B -m pytest -q tests/wheels $(PYTEST_ARGS); \
		status=$$?; $(AS_USER) true; exit $$status

include tests/bench/build.mk
include tests/replay/build.mk
include tests/sanitized.mk
include tests/fuzz/build.mk
include tests/unit/build.mk
include tests/lint.mk
