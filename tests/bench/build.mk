# Benchmarks. They need root, two quiet cores, and the peers from tests/env/provision.
# `make bench` also needs PyTorch, from tests/env/torch.
# BASELINE=path/to/pyebpf measures that build's cost in the same rounds; bench-cost does only that, without peers.
.PHONY: bench bench-cost bench-soak soak-sanitized

COST = $(AS_ROOT) $(PYTHON) -B tests/bench/cost.py $(if $(BASELINE),--baseline $(BASELINE))

$(BUILD)/tests/bench/floor: $(BUILD)/tests/bench/floor.o
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lbpf

bench: all $(BUILD)/tests/bench/floor
	tests/env/austin
	$(COST)
	$(AS_ROOT) $(PYTHON) -B tests/bench/service.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/endpoints.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/heap.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/incidents.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/limits.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/large.py $(if $(BASELINE),--baseline $(BASELINE))
	$(AS_ROOT) $(PYTHON) -B tests/bench/reading.py $(if $(BASELINE),--baseline $(BASELINE))
	$(AS_ROOT) $(PYTHON) -B tests/bench/scale.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/storms.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/tasks.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/triggers.py
	$(AS_ROOT) $(PYTHON) -B tests/bench/agent.py cpu

bench-cost: all $(BUILD)/tests/bench/floor
	$(COST) --no-peers

bench-soak: all
	$(AS_ROOT) $(PYTHON) -B tests/bench/scale.py soak 10
	$(AS_ROOT) $(PYTHON) -B tests/bench/agent.py memory --minutes 30
	$(AS_ROOT) $(PYTHON) -B tests/bench/endpoints.py memory

soak-sanitized: sanitized
	PYEBPF=$(BUILD)/sanitized/pyebpf $(AS_ROOT) $(PYTHON) -B tests/bench/soak.py 15
