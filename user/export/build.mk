# The exports, the reports and top: their libraries, their encoders, and the HTML page's sources.

LIBS += -lprotobuf-c -lz -lncursesw -ltinfo -lm
ENCODERS := $(BUILD)/generated/pprof.pb-c $(BUILD)/generated/perfetto.pb-c
GENERATED += $(ENCODERS:=.h)
OBJECTS += $(ENCODERS:=.o)

PAGE := user/export/page
# Each after those that it imports.
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,dom colours text payload choices paths search span zoom model tree rows \
	verdict columns flame graph calls source table memory timeline headline status controls main)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: user/export/%.proto
	$(call say,PROTO,$<)
	@mkdir -p $(@D)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(ENCODERS:=.o): %.o: %.c
	$(call say,CC,$<)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# A page that is one file cannot import, so the modules are joined into one.
$(BUILD)/generated/page.js: $(PAGE_SCRIPTS)
	$(call say,JOIN,$@)
	@mkdir -p $(@D)
	$(Q)sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e 's/^export //' $^ >$@

$(BUILD)/generated/page.html: $(PAGE)/page.html $(PAGE)/table.css $(PAGE)/page.css $(BUILD)/generated/page.js
	$(call say,JOIN,$@)
	$(Q)sed -e '/@STYLE@/{r $(word 2,$^)' -e 'r $(word 3,$^)' -e 'd}' \
		-e '/@SCRIPT@/{r $(word 4,$^)' -e 'd}' $< >$@

$(BUILD)/user/export/pprof.o: $(BUILD)/generated/pprof.pb-c.h
$(BUILD)/user/export/perfetto.o: $(BUILD)/generated/perfetto.pb-c.h
$(BUILD)/user/export/page.o: $(BUILD)/generated/page.html
$(BUILD)/user/export/page.o: private COMPILE += -Wa,-I$(BUILD)/generated
