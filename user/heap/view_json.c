#include "base/json.h"
#include "heap/view.h"

static const char *const keys[FOOTPRINT_KINDS] = {
        "objects_bytes", "buffers_bytes", "free_bytes",    "native_bytes", "files_bytes",
        "rss_bytes",     "shared_bytes",  "swapped_bytes", "descriptors",  "threads",
};

static void put_types(yajl_gen json, const struct profile *profile, const struct named_total *types,
                      size_t count)
{
	json_put_array(json, "types");
	for (const struct named_total *type = types; type < types + count && type->bytes; type++) {
		yajl_gen_map_open(json);
		json_put_string(json, "name", profile_string(profile, type->name));
		json_put_int(json, "count", (s64)type->count);
		json_put_int(json, "bytes", (s64)type->bytes);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_lines(yajl_gen json, const struct heap_view *view, const char *key, u32 place)
{
	const struct profile *profile = &view->reader->profile;

	json_put_array(json, key);
	vec_for(line, &view->adders->lines) {
		const struct profile_frame *frame = &profile->frames.items[line->frame];

		if (line->place != place)
			continue;
		yajl_gen_map_open(json);
		json_put_string(json, "name", profile_string(profile, frame->name));
		json_put_string(json, "file", profile_string(profile, frame->file));
		json_put_int(json, "line", frame->line);
		json_put_int(json, "count", (s64)line->count);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_growth(yajl_gen json, const struct heap_view *view, const char *key, s64 growth)
{
	if (view->series->count > 1)
		json_put_int(json, key, growth);
	else
		json_put_string(json, key, NULL);
}

static void put_holder(yajl_gen json, const struct heap_view *view, const struct holder *row)
{
	const struct profile *profile = &view->reader->profile;
	SCOPED(mem_release) char *path = places_path(&view->reader->places, row->place);

	yajl_gen_map_open(json);
	json_put_string(json, "path", path);
	json_put_string(json, "type", row->type ? profile_string(profile, row->type) : NULL);
	json_put_int(json, "bytes", (s64)row->bytes);
	json_put_int(json, "items", (s64)row->items);
	put_growth(json, view, "growth_bytes", row->growth_bytes);
	put_growth(json, view, "growth_items", row->growth_items);
	put_growth(json, view, "growth_descriptors", row->growth_descriptors);
	json_put_bool(json, "grows", row->grows);
	put_lines(json, view, "grown_by", row->place);
	put_types(json, profile, row->types, MAIN_TYPES);
	yajl_gen_map_close(json);
}

void heap_print_json(const struct heap_view *view, FILE *out)
{
	const struct census *last = heap_last(view);
	const struct holders *holders = view->holders;
	yajl_gen json = json_open(out, true);

	yajl_gen_map_open(json);
	json_put_int(json, "pid", view->reader->target->pid);
	json_put_string(json, "python", target_main_runtime(view->reader->target)->interpreter->title);
	json_put_int(json, "time_ns", (s64)last->time);
	json_put_int(json, "reading_ns", (s64)last->took);
	json_put_int(json, "duration_ns", (s64)(last->time - view->series->readings[0].time));
	json_put_int(json, "objects", (s64)last->objects);
	json_put_int(json, "bytes", (s64)holders->bytes);
	json_put_int(json, "unread", (s64)last->changed);
	json_put_string(json, "no_lines", *view->adders->failure.text ? view->adders->failure.text : NULL);
	json_put_map(json, "memory");
	for (int kind = 0; kind < FOOTPRINT_KINDS; kind++)
		json_put_int(json, keys[kind], (s64)last->footprint.of[kind]);
	yajl_gen_map_close(json);
	json_put_map(json, "growth");
	for (int kind = 0; kind < FOOTPRINT_KINDS; kind++)
		put_growth(json, view, keys[kind], holders->growth[kind]);
	yajl_gen_map_close(json);
	json_put_array(json, "growing");
	for (int kind = 0; kind < FOOTPRINT_KINDS; kind++)
		if (holders->grows[kind])
			json_string(json, keys[kind]);
	yajl_gen_array_close(json);
	put_lines(json, view, "threads_started_by", PLACE_OF_THREADS);
	json_put_array(json, "holders");
	vec_for(row, &holders->rows)
		put_holder(json, view, row);
	yajl_gen_array_close(json);
	put_types(json, &view->reader->profile, holders->types.items, holders->types.len);
	yajl_gen_map_close(json);
	json_close(json);
}
