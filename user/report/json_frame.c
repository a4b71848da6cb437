#include "report/json_frame.h"

#include "reading/origin.h"

void json_put_known(yajl_gen json, const char *key, const char *text)
{
	json_put_string(json, key, *text ? text : NULL);
}

void json_put_if(yajl_gen json, const char *key, bool is_known, u64 value)
{
	if (is_known)
		json_put_int(json, key, (s64)value);
	else
		json_put_string(json, key, NULL);
}

void report_put_frame(yajl_gen json, const struct profile *profile, u32 id)
{
	static const char *const kinds[FRAME_KIND_COUNT] = {"marker", "python", "native", "kernel"};
	const struct profile_frame *frame = &profile->frames.items[id];

	json_put_string(json, "name", profile_string(profile, frame->name));
	if (frame->alias && frame->alias != frame->name)
		json_put_string(json, "alias", profile_string(profile, frame->alias));
	json_put_string(json, "kind", kinds[frame->kind]);
	json_put_known(json, "file", profile_string(profile, frame->file));
	json_put_if(json, "line", frame->line || frame->first_line,
	            frame->line ? frame->line : frame->first_line);
	json_put_known(json, "object", profile_string(profile, profile->objects.items[frame->object].path));

	SCOPED(mem_release) char *package = origin_package(profile_string(profile, frame->file));

	json_put_string(json, "origin", origin_name(origin_of(frame)));
	json_put_string(json, "package", origin_of(frame) > ORIGIN_MINE ? package : NULL);
}
