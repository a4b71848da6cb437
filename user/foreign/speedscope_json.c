#include "foreign/speedscope_json.h"

#include <yajl/yajl_parse.h>

#include "foreign/readers.h"
#include "foreign/text_lines.h"

#define DEEPEST 32

/* The place of a value is the keys that lead to it, with "[" for each array: ".profiles[.samples[[". */
struct parser {
	struct speedscope_file *parsed;
	char place[DEEPEST * 24];
	size_t starts[DEEPEST]; /* Where each open map or array starts in `place`. */
	size_t depth;
	const char *other; /* The format that the file turned out to be of. */
};

static bool is_at(const struct parser *p, const char *place)
{
	return strcmp(p->place, place) == 0;
}

/* Only for a place within one, whose start has added it. */
static struct speedscope_profile *last_profile(struct parser *p)
{
	return &vec_last(&p->parsed->profiles);
}

static struct speedscope_event *last_event(struct parser *p)
{
	struct speedscope_profile *profile = last_profile(p);

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): as above. */
	return &vec_last(&profile->events);
}

static int on_key(void *context, const u8 *key, size_t size)
{
	static const char *const others[][2] = {{".traceEvents", "a Chrome trace"},
	                                        {"[.ph", "a Chrome trace"},
	                                        {".meta", "a Firefox profile"},
	                                        {".nodes", "a V8 CPU profile"},
	                                        {".root_frame", "pyinstrument's JSON"},
	                                        {".frame_records", "a session of pyinstrument"},
	                                        {".elapsed_time_sec", "Scalene's JSON"},
	                                        {".functions", "a report's JSON, which holds no stacks"}};
	struct parser *p = context;
	char *at = p->place + p->starts[p->depth - 1];

	/* Other signs could make one key pass for several. */
	snprintf(at, 24, ".%.*s", (int)MIN(size, 22), key);
	if (strpbrk(at + 1, ".["))
		at[1] = '\0';
	for (size_t i = 0; i < COUNT(others); i++)
		p->other = is_at(p, others[i][0]) ? others[i][1] : p->other;
	return !p->other;
}

static int open_level(struct parser *p, const char *sign)
{
	if (p->depth == DEEPEST - 1)
		return 0;
	p->starts[p->depth] = strlen(p->place);
	snprintf(p->place + p->starts[p->depth++], 2, "%s", sign);
	return 1;
}

static int on_map(void *context)
{
	struct parser *p = context;

	if (is_at(p, ".profiles["))
		vec_push(&p->parsed->profiles, (struct speedscope_profile){0});
	else if (is_at(p, ".profiles[.events["))
		vec_push(&last_profile(p)->events, (struct speedscope_event){0});
	else if (is_at(p, ".shared.frames["))
		vec_push(&p->parsed->frames, (struct speedscope_frame){0});
	return open_level(p, ".");
}

static int on_array(void *context)
{
	return open_level(context, "[");
}

static int on_end(void *context)
{
	struct parser *p = context;

	if (is_at(p, ".profiles[.samples[["))
		vec_push(&last_profile(p)->samples, END_OF_SAMPLE);
	p->place[p->starts[--p->depth]] = '\0';
	return 1;
}

static int on_number(void *context, const char *text, size_t size)
{
	struct parser *p = context;
	char copy[64];

	snprintf(copy, sizeof(copy), "%.*s", (int)MIN(size, sizeof(copy)), text);

	double number = strtod(copy, NULL);
	u32 position = number >= 0 && number < END_OF_SAMPLE - 1 ? (u32)number : END_OF_SAMPLE - 1;

	if (is_at(p, ".profiles[.samples[["))
		vec_push(&last_profile(p)->samples, position);
	else if (is_at(p, ".profiles[.weights["))
		vec_push(&last_profile(p)->weights, number);
	else if (is_at(p, ".profiles[.events[.at"))
		last_event(p)->at = number;
	else if (is_at(p, ".profiles[.events[.frame"))
		last_event(p)->frame = position;
	else if (is_at(p, ".shared.frames[.line") && position < END_OF_SAMPLE - 1)
		vec_last(&p->parsed->frames).line = position;
	return 1;
}

static int on_string(void *context, const u8 *text, size_t size)
{
	struct parser *p = context;
	char **field = is_at(p, ".profiles[.name")        ? &last_profile(p)->name
	               : is_at(p, ".profiles[.unit")      ? &last_profile(p)->unit
	               : is_at(p, ".shared.frames[.name") ? &vec_last(&p->parsed->frames).name
	               : is_at(p, ".shared.frames[.file") ? &vec_last(&p->parsed->frames).file
	                                                  : NULL;

	if (field && !*field)
		*field = text_printable((const char *)text, size);
	if (is_at(p, ".profiles[.events[.type"))
		last_event(p)->opens = size && *text == 'O';
	return 1;
}

int speedscope_parse(struct speedscope_file *parsed, FILE *file, const char *path, struct error *error)
{
	static const yajl_callbacks callbacks = {.yajl_number = on_number,
	                                         .yajl_string = on_string,
	                                         .yajl_start_map = on_map,
	                                         .yajl_map_key = on_key,
	                                         .yajl_end_map = on_end,
	                                         .yajl_start_array = on_array,
	                                         .yajl_end_array = on_end};
	struct parser p = {.parsed = parsed};
	yajl_handle json = yajl_alloc(&callbacks, NULL, &p);
	yajl_status status = yajl_status_ok;
	char chunk[1 << 16];
	size_t offset = 0;

	yajl_config(json, yajl_dont_validate_strings, 1);
	for (size_t got; !status && offset <= FOREIGN_LARGEST_MIB << 20 &&
	                 (got = fread(chunk, 1, sizeof(chunk) - 1, file));) {
		chunk[got] = '\0';

		const char *text = offset ? chunk : text_without_bom(chunk);

		status = yajl_parse(json, (const u8 *)text, got - (size_t)(text - chunk));
		offset += status ? yajl_get_bytes_consumed(json) : got;
	}
	status = status ? status : yajl_complete_parse(json);
	yajl_free(json);
	if (p.other)
		return FAIL(error, EINVAL, "%s is %s; " FOREIGN_REMEDY, path, p.other);
	if (offset > FOREIGN_LARGEST_MIB << 20)
		return FAIL(error, EFBIG, "%s is JSON of over %d MiB; save the profile as folded text", path,
		            FOREIGN_LARGEST_MIB);
	if (status)
		return FAIL(error, EINVAL,
		            "%s is JSON that is damaged or cut short at byte %zu; copy it again", path,
		            offset);
	return parsed->profiles.len
	               ? 0
	               : FAIL(error, EINVAL,
	                      "%s is JSON, but has none of speedscope's profiles; " FOREIGN_REMEDY, path);
}

void speedscope_free(struct speedscope_file *parsed)
{
	vec_for(frame, &parsed->frames) {
		free(frame->name);
		free(frame->file);
	}
	vec_for(profile, &parsed->profiles) {
		free(profile->name);
		free(profile->unit);
		vec_free(&profile->samples);
		vec_free(&profile->weights);
		vec_free(&profile->events);
	}
	vec_free(&parsed->frames);
	vec_free(&parsed->profiles);
}
