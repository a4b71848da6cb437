/*
 * The Firefox Profiler's processed format, which unlike its Gecko format has weights. It upgrades old
 * versions as it loads them, so we stay at the first whose tables are shared by all threads.
 */
#include "base/json.h"
#include "export/format.h"
#include "export/subset.h"
#include "export/tracks.h"
#include "tables/describe.h"

#define PROCESSED_VERSION 60
#define GECKO_VERSION 33
#define RESOURCE_LIBRARY 1

struct writer {
	yajl_gen json;
	const struct reading *reading;
	struct profile *profile;
	struct subset stacks, frames, functions, objects, files, strings;
};

/* A table is an array for each column. `value` is evaluated with `id` at each entry of the subset. */
#define COLUMN(w, name, subset, write, value)                                                                \
	({                                                                                                   \
		yajl_gen column = (w)->json;                                                                 \
		json_put_array(column, name);                                                                \
		vec_for(entry, &(subset)->ids) {                                                             \
			UNUSED u32 id = *entry;                                                              \
			write(column, value);                                                                \
		}                                                                                            \
		yajl_gen_array_close(column);                                                                \
	})

/* Negative numbers are null. */
static void optional(yajl_gen json, s64 value)
{
	if (value < 0)
		yajl_gen_null(json);
	else
		yajl_gen_integer(json, value);
}

static s64 known(u32 line)
{
	return line ? (s64)line : -1;
}

static void open_table(struct writer *w, const char *name, size_t length)
{
	json_put_map(w->json, name);
	json_put_int(w->json, "length", (s64)length);
}

static void put_empty_arrays(yajl_gen json, const char *const *names)
{
	for (; *names; names++) {
		json_put_array(json, *names);
		yajl_gen_array_close(json);
	}
}

static void write_meta(struct writer *w, const struct owner_totals *owners)
{
	/* In the order of enum frame_kind. The grey one is the default. */
	static const char *const categories[][2] = {
	        {"Other", "grey"}, {"Python", "blue"}, {"Native", "green"}, {"Kernel", "orange"}};
	SCOPED(mem_release) char *subject = describe_subject(w->reading, owners);
	yajl_gen json = w->json;

	json_put_map(json, "meta");
	json_put_int(json, "version", GECKO_VERSION);
	json_put_int(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	if (w->reading->measure->is_event)
		text_append(&subject, ", %s", w->reading->profile->info.shown.name);
	json_put_string(json, "product", subject);
	json_put_string(json, "importedFrom", "pyebpf " PYEBPF_VERSION);
	json_put_real(json, "interval", (double)w->profile->info.period / NS_PER_MS, 6);
	json_put_real(json, "startTime", (double)dataset_start(w->reading->dataset) / NS_PER_MS, 3);
	json_put_int(json, "profilingStartTime", 0);
	json_put_real(json, "profilingEndTime", (double)dataset_duration(w->reading->dataset) / NS_PER_MS, 3);
	json_put_int(json, "processType", 0);
	json_put_int(json, "stackwalk", 1);
	json_put_bool(json, "symbolicated", true);
	json_put_bool(json, "symbolicationNotSupported", true);
	json_put_bool(json, "sourceCodeIsNotOnSearchfox", true);
	put_empty_arrays(json, (const char *[]){"markerSchema", NULL});
	json_put_array(json, "categories");
	for (size_t i = 0; i < COUNT(categories); i++) {
		yajl_gen_map_open(json);
		json_put_string(json, "name", categories[i][0]);
		json_put_string(json, "color", categories[i][1]);
		json_put_array(json, "subcategories");
		json_string(json, "Other");
		yajl_gen_array_close(json);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
}

/* A span is drawn from its start, and the times must be in order. */
static u64 sample_start(const struct reading *reading, const struct sample *sample)
{
	u64 start = reading->measure == &measure_time ? sample->time - MIN(sample->time, sample->weight)
	                                              : sample->time;

	return start - MIN(start, dataset_start(reading->dataset));
}

static void write_samples(struct writer *w, const track *samples)
{
	bool timed = w->reading->measure == &measure_time;
	yajl_gen json = w->json;
	u64 latest = 0;

	open_table(w, "samples", samples->len);
	json_put_array(json, "stack");
	vec_for(sample, samples)
		yajl_gen_integer(json, subset_add_stack(&w->stacks, &w->frames, w->profile, sample->stack));
	yajl_gen_array_close(json);
	json_put_array(json, "time");
	vec_for(sample, samples) {
		latest = MAX(latest, sample_start(w->reading, sample));
		json_real(json, (double)latest / NS_PER_MS, 3);
	}
	yajl_gen_array_close(json);
	json_put_string(json, "weightType",
	                timed                                                ? "tracing-ms"
	                : w->reading->profile->info.shown.unit == UNIT_BYTES ? "bytes"
	                                                                     : "samples");
	if (w->reading->measure->is_weight) {
		json_put_array(json, "weight");
		vec_for(sample, samples)
			json_real(json, (double)sample->weight / (timed ? 1e6 : 1), timed ? 6 : 0);
		yajl_gen_array_close(json);
	} else {
		json_put_string(json, "weight", NULL);
	}
	yajl_gen_map_close(json);
}

static void write_thread(struct writer *w, const struct owner_total *entry, const track *samples)
{
	u32 tid = w->profile->threads.items[entry->thread].tid;
	u32 pid = owner_process(w->profile, entry)->pid;
	SCOPED(mem_release) char *pid_text = mem_format("%u", pid);
	SCOPED(mem_release) char *process = owner_process_name(w->profile, entry);
	yajl_gen json = w->json;

	yajl_gen_map_open(json);
	json_put_string(json, "name", profile_thread_name(w->profile, entry->thread));
	json_put_string(json, "processName", process);
	json_put_string(json, "processType", "default");
	json_put_string(json, "pid", pid_text);
	json_put_int(json, "tid", tid);
	json_put_bool(json, "isMainThread", tid == pid);
	json_put_int(json, "processStartupTime", 0);
	json_put_string(json, "processShutdownTime", NULL);
	json_put_int(json, "registerTime", 0);
	json_put_string(json, "unregisterTime", NULL);
	put_empty_arrays(json, (const char *[]){"pausedRanges", NULL});
	open_table(w, "markers", 0);
	put_empty_arrays(json,
	                 (const char *[]){"data", "name", "startTime", "endTime", "phase", "category", NULL});
	yajl_gen_map_close(json);
	write_samples(w, samples);
	yajl_gen_map_close(json);
}

static const struct profile_frame *frame_at(const struct writer *w, u32 id)
{
	return &w->profile->frames.items[id];
}

/* view_function() drops a native frame's file, which the source view needs. */
static u32 function_of(struct writer *w, u32 id)
{
	struct profile_frame function = *frame_at(w, id);

	function.line = function.flags = 0;
	return subset_add(&w->functions, profile_add_frame(w->profile, function));
}

static void write_stacks_and_frames(struct writer *w)
{
	const struct profile_stack *stacks = w->profile->stacks.items;

	open_table(w, "stackTable", w->stacks.ids.len);
	COLUMN(w, "prefix", &w->stacks, optional, subset_number(&w->stacks, stacks[id].caller));
	COLUMN(w, "frame", &w->stacks, optional, subset_number(&w->frames, stacks[id].frame));
	yajl_gen_map_close(w->json);

	open_table(w, "frameTable", w->frames.ids.len);
	COLUMN(w, "func", &w->frames, optional, function_of(w, id));
	COLUMN(w, "category", &w->frames, optional, frame_at(w, id)->kind);
	COLUMN(w, "subcategory", &w->frames, optional, 0);
	COLUMN(w, "line", &w->frames, optional, known(frame_at(w, id)->line));
	COLUMN(w, "column", &w->frames, optional, -1);
	COLUMN(w, "address", &w->frames, yajl_gen_integer, -1);
	COLUMN(w, "inlineDepth", &w->frames, optional, (frame_at(w, id)->flags & FRAME_INLINED) != 0);
	COLUMN(w, "nativeSymbol", &w->frames, optional, -1);
	COLUMN(w, "innerWindowID", &w->frames, optional, 0);
	yajl_gen_map_close(w->json);
}

static s64 add_unless_empty(struct subset *subset, u32 id)
{
	return id ? (s64)subset_add(subset, id) : -1;
}

static u32 object_name(struct writer *w, u32 object)
{
	return subset_add(&w->strings,
	                  profile_add_string(w->profile,
	                                     profile_object_name(w->profile,
	                                                         &(struct profile_frame){.object = object})));
}

static void write_functions(struct writer *w)
{
	open_table(w, "funcTable", w->functions.ids.len);
	COLUMN(w, "name", &w->functions, optional, subset_add(&w->strings, frame_at(w, id)->name));
	/* Its "JavaScript" filter then shows the Python frames alone. */
	COLUMN(w, "isJS", &w->functions, yajl_gen_bool, frame_at(w, id)->kind == FRAME_PYTHON);
	COLUMN(w, "relevantForJS", &w->functions, yajl_gen_bool, frame_at(w, id)->kind == FRAME_MARKER);
	COLUMN(w, "resource", &w->functions, yajl_gen_integer,
	       add_unless_empty(&w->objects, frame_at(w, id)->object));
	COLUMN(w, "source", &w->functions, optional, add_unless_empty(&w->files, frame_at(w, id)->file));
	COLUMN(w, "lineNumber", &w->functions, optional, known(frame_at(w, id)->first_line));
	COLUMN(w, "columnNumber", &w->functions, optional, -1);
	yajl_gen_map_close(w->json);

	open_table(w, "resourceTable", w->objects.ids.len);
	COLUMN(w, "lib", &w->objects, optional, subset_number(&w->objects, id));
	COLUMN(w, "name", &w->objects, optional, object_name(w, id));
	COLUMN(w, "host", &w->objects, optional, -1);
	COLUMN(w, "type", &w->objects, optional, RESOURCE_LIBRARY);
	yajl_gen_map_close(w->json);

	open_table(w, "sources", w->files.ids.len);
	COLUMN(w, "filename", &w->files, optional, subset_add(&w->strings, id));
	COLUMN(w, "uuid", &w->files, optional, -1);
	yajl_gen_map_close(w->json);

	open_table(w, "nativeSymbols", 0);
	put_empty_arrays(w->json, (const char *[]){"libIndex", "address", "name", "functionSize", NULL});
	yajl_gen_map_close(w->json);
}

static void write_library(struct writer *w, u32 id)
{
	const char *path = profile_string(w->profile, w->profile->objects.items[id].path);
	const char *name = profile_object_name(w->profile, &(struct profile_frame){.object = id});

	yajl_gen_map_open(w->json);
	json_put_string(w->json, "name", name);
	json_put_string(w->json, "path", path);
	json_put_string(w->json, "debugName", name);
	json_put_string(w->json, "debugPath", path);
	json_put_string(w->json, "codeId",
	                profile_string(w->profile, w->profile->objects.items[id].build_id));
	json_put_string(w->json, "breakpadId", "");
	json_put_string(w->json, "arch", "");
	yajl_gen_map_close(w->json);
}

static void write_firefox(const struct reading *reading, struct view_options options, FILE *out)
{
	struct writer w = {.json = json_open(out, false), .reading = reading, .profile = reading->profile};
	struct subset *subsets[] = {&w.stacks, &w.frames, &w.functions, &w.objects, &w.files, &w.strings};
	SCOPED(tracks_free) struct tracks tracks;

	tracks_init(&tracks, reading, options);
	yajl_gen_map_open(w.json);
	write_meta(&w, &tracks.owners);
	json_put_array(w.json, "threads");
	for (size_t i = 0; i < tracks.threads.len; i++)
		write_thread(&w, &tracks.owners.threads.items[i], &tracks.threads.items[i]);
	yajl_gen_array_close(w.json);

	/* Each table is written after those that add to its subset. */
	json_put_map(w.json, "shared");
	write_stacks_and_frames(&w);
	write_functions(&w);
	COLUMN(&w, "stringArray", &w.strings, json_string, profile_string(w.profile, id));
	yajl_gen_map_close(w.json);
	json_put_array(w.json, "libs");
	vec_for(object, &w.objects.ids)
		write_library(&w, *object);
	yajl_gen_array_close(w.json);
	yajl_gen_map_close(w.json);
	json_close(w.json);
	putc('\n', out);
	for (size_t i = 0; i < COUNT(subsets); i++)
		subset_free(subsets[i]);
}

const struct format format_firefox = {
        .name = "firefox",
        .audience = FOR_PROGRAMS,
        .suffixes = {".firefox.json", ".firefox"},
        .needs_samples = true,
        .write = write_firefox,
};
