# Joins the web application into the one file that page.c includes.

PAGE := user/page/web
# Each after those that it imports.
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,dom colours text payload choices paths search span zoom model tree rows \
	verdict columns flame graph calls source table waits requests latency memory timeline headline status controls main start)

# A page that is one file cannot import, so the modules are joined into one.
$(BUILD)/generated/page.js: $(PAGE_SCRIPTS)
	$(call say,JOIN,$@)
	@mkdir -p $(@D)
	$(Q)sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e 's/^export //' $^ >$@

$(BUILD)/generated/page.html: $(PAGE)/page.html $(PAGE)/table.css $(PAGE)/page.css $(BUILD)/generated/page.js
	$(call say,JOIN,$@)
	$(Q)sed -e '/@STYLE@/{r $(word 2,$^)' -e 'r $(word 3,$^)' -e 'd}' \
		-e '/@SCRIPT@/{r $(word 4,$^)' -e 'd}' $< >$@

$(BUILD)/user/page/page.o: $(BUILD)/generated/page.html
$(BUILD)/user/page/page.o: private COMPILE += -Wa,-I$(BUILD)/generated
