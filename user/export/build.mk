# The exports, the reports and top: their libraries and their encoders.

LIBS += -lprotobuf-c -lz -lncursesw -ltinfo -lm
ENCODERS := $(BUILD)/generated/pprof.pb-c $(BUILD)/generated/perfetto.pb-c
GENERATED += $(ENCODERS:=.h)
OBJECTS += $(ENCODERS:=.o)

vpath %.proto user/export user/foreign

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	$(call say,PROTO,$<)
	@mkdir -p $(@D)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(ENCODERS:=.o): %.o: %.c
	$(call say,CC,$<)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/user/export/pprof.o $(BUILD)/user/foreign/pprof_reader.o: $(BUILD)/generated/pprof.pb-c.h
$(BUILD)/user/export/perfetto.o: $(BUILD)/generated/perfetto.pb-c.h
