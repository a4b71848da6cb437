# The program behind tests/replay/test_replay.py. It also makes the seeds of the Python walker's fuzzer.

REPLAY := $(BUILD)/tests/replay/replay
REPLAY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/replay/*.c))

.PHONY: replay
replay: $(REPLAY)

$(REPLAY): $(REPLAY_OBJECTS) $(filter-out $(BUILD)/user/cli/% $(BUILD)/user/top/%,$(OBJECTS))
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(REPLAY_OBJECTS:.o=.d)
