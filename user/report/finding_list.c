#include "report/finding_list.h"

#include "report/json_frame.h"

void report_findings(struct sheet *sheet, const found_vec *findings, const char *source, size_t limit)
{
	for (size_t i = 0; i < MIN(findings->len, limit); i++) {
		SCOPED(mem_release)
		char *command = source ? finding_command(&findings->items[i], source) : NULL;

		sheet_paragraph(sheet, STYLE_STRONG, mem_format("%zu. %s", i + 1, findings->items[i].text));
		if (command)
			sheet_paragraph(sheet, STYLE_FAINT, mem_format("   More: %s", command));
	}
	if (findings->len > limit)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("(%zu more: pyebpf report%s --table findings)",
		                           findings->len - limit, source ? source : " FILE"));
}

void report_findings_json(yajl_gen json, const struct profile *profile, const found_vec *findings,
                          const char *source)
{
	json_put_array(json, "findings");
	vec_for(finding, findings) {
		const struct profile_frame *frame = &profile->frames.items[finding->line];
		SCOPED(mem_release) char *command = source ? finding_command(finding, source) : NULL;

		yajl_gen_map_open(json);
		json_put_string(json, "kind", finding->kind);
		json_put_string(json, "text", finding->text);
		json_put_known(json, "name", profile_string(profile, frame->name));
		json_put_known(json, "file", profile_string(profile, frame->file));
		json_put_if(json, "line", frame->line, frame->line);
		json_put_if(json, "time_ns", finding->cost, finding->cost);
		json_put_string(json, "command", command);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}
