#include "export/pprof.h"

#include <pprof.pb-c.h>

#include "export/format.h"
#include "export/gzip.h"
#include "export/subset.h"
#include "tables/describe.h"

#define OWN_LABELS 8

/* pprof's ids are our subsets' numbers plus one. */
struct encoder {
	const struct reading *reading;
	struct profile *profile;
	struct subset strings;
	struct subset objects;
	struct subset functions; /* Frames that have nothing but a name, a file and a first line. */
	struct subset locations; /* Stacks: a frame, then those inlined into it. */
	VEC(void *) blocks;      /* Everything that the message points at. */
};

static void *allocate(struct encoder *e, size_t count, size_t size)
{
	vec_push(&e->blocks, mem_alloc(count, size));
	return vec_last(&e->blocks);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): an initialiser list takes none. */
#define MESSAGE(e, type, initial) ((type *)memcpy(allocate(e, 1, sizeof(type)), &(type)initial, sizeof(type)))

static s64 text_index(struct encoder *e, const char *text)
{
	return subset_add(&e->strings, profile_add_string(e->profile, text));
}

static Pprof__Measure *measure(struct encoder *e, const char *name, const char *unit)
{
	Pprof__Measure *message = MESSAGE(e, Pprof__Measure, PPROF__MEASURE__INIT);

	message->name = text_index(e, name);
	message->unit = text_index(e, unit);
	return message;
}

static void add_label(struct encoder *e, Pprof__Sample *sample, const char *key, const char *text)
{
	if (!*text)
		return;

	Pprof__Label *label = MESSAGE(e, Pprof__Label, PPROF__LABEL__INIT);

	label->key = text_index(e, key);
	label->text = text_index(e, text);
	sample->labels[sample->n_labels++] = label;
}

static void add_labels(struct encoder *e, Pprof__Sample *sample, const struct read_total *total)
{
	static const char *const states[] = {"running", "runnable", "sleeping", "gil-wait"};
	const struct profile *profile = e->profile;
	const struct profile_thread *thread = &profile->threads.items[total->thread];
	const struct profile_process *process = &profile->processes.items[thread->process];
	/* As text, since pprof treats a number as a quantity and Pyroscope drops it. */
	SCOPED(mem_release) char *pid = mem_format("%u", process->pid);
	SCOPED(mem_release) char *tid = mem_format("%u", thread->tid);

	sample->labels = allocate(e, OWN_LABELS + (total->labels ? PROFILE_MAX_LABELS : 0), sizeof(void *));
	add_label(e, sample, "pid", process->pid ? pid : "");
	add_label(e, sample, "tid", thread->tid ? tid : "");
	add_label(e, sample, "process", profile_string(profile, process->name));
	add_label(e, sample, "script", profile_string(profile, process->script));
	add_label(e, sample, "thread", profile_thread_name(profile, total->thread));
	add_label(e, sample, "container", profile_string(profile, process->container));
	add_label(e, sample, "state", e->reading->measure == &measure_time ? states[total->state] : "");
	add_label(e, sample, "gil", total->holds_gil ? "held" : "");
	for (u32 id = total->labels; id; id = profile->labels.items[id].rest)
		add_label(e, sample, profile_string(profile, profile->labels.items[id].key),
		          profile_string(profile, profile->labels.items[id].value));
}

static bool is_inlined_into(const struct profile *profile, u32 inner, u32 outer)
{
	const struct profile_frame *a = &profile->frames.items[inner];
	const struct profile_frame *b = &profile->frames.items[outer];

	return a->flags & FRAME_INLINED && a->object == b->object && a->address == b->address;
}

static Pprof__Sample *encode_sample(struct encoder *e, const struct read_total *total, const id_vec *frames)
{
	Pprof__Sample *sample = MESSAGE(e, Pprof__Sample, PPROF__SAMPLE__INIT);
	u64 *end = (u64 *)allocate(e, frames->len, sizeof(u64)) + frames->len;
	u32 location = 0;

	for (size_t i = 0; i < frames->len; i++) {
		location = profile_add_stack(e->profile, location, frames->items[i]);
		if (i + 1 < frames->len &&
		    is_inlined_into(e->profile, frames->items[i + 1], frames->items[i]))
			continue;
		sample->locations = end - ++sample->n_locations;
		*sample->locations = subset_add(&e->locations, location) + 1;
		location = 0;
	}
	sample->values = allocate(e, 2, sizeof(s64));
	if (e->reading->measure != &measure_time)
		sample->values[sample->n_values++] =
		        (s64)e->reading->dataset->totals.items[total->source].count;
	sample->values[sample->n_values++] = (s64)total->weight;
	add_labels(e, sample, total);
	return sample;
}

static void encode_samples(struct encoder *e, Pprof__Profile *message, struct view_options options)
{
	SCOPED(view_free) struct view view;
	id_vec frames = {0};

	options.process_roots = false;
	if (options.granularity != BY_FUNCTION)
		options.granularity = BY_ADDRESS;
	view_init(&view, e->profile, options);
	message->samples = allocate(e, e->reading->totals.len, sizeof(void *));
	vec_for(total, &e->reading->totals) {
		profile_unfold(e->profile, view_stacks(&view, STACKS_OF(total)), &frames);
		message->samples[message->n_samples++] = encode_sample(e, total, &frames);
	}
	vec_free(&frames);
}

static Pprof__Mapping *mapping_of(struct encoder *e, Pprof__Profile *message, u32 object)
{
	u32 number = subset_add(&e->objects, object);

	if (number == message->n_mappings) {
		Pprof__Mapping *mapping = MESSAGE(e, Pprof__Mapping, PPROF__MAPPING__INIT);

		mapping->id = number + 1;
		mapping->path = subset_add(&e->strings, e->profile->objects.items[object].path);
		mapping->build_id = subset_add(&e->strings, e->profile->objects.items[object].build_id);
		/* Or pprof would look for the file, and name the addresses again. */
		mapping->has_functions = true;
		message->mappings[message->n_mappings++] = mapping;
	}
	return message->mappings[number];
}

static Pprof__Location *encode_location(struct encoder *e, Pprof__Profile *message, u32 stack, id_vec *frames)
{
	Pprof__Location *location = MESSAGE(e, Pprof__Location, PPROF__LOCATION__INIT);

	profile_unfold(e->profile, stack, frames);
	location->id = message->n_locations + 1;
	location->lines = allocate(e, frames->len, sizeof(void *));
	for (size_t i = frames->len; i--;) {
		struct profile_frame frame = e->profile->frames.items[frames->items[i]];
		struct profile_frame function = {
		        .name = frame.name, .file = frame.file, .first_line = frame.first_line};
		Pprof__Line *line = MESSAGE(e, Pprof__Line, PPROF__LINE__INIT);

		line->function = subset_add(&e->functions, profile_add_frame(e->profile, function)) + 1;
		line->number = frame.line;
		location->lines[location->n_lines++] = line;
		if (!frame.object || frame.kind == FRAME_MARKER || frame.kind == FRAME_PYTHON)
			continue;

		Pprof__Mapping *mapping = mapping_of(e, message, frame.object);

		mapping->limit = MAX(mapping->limit, frame.address + 1);
		mapping->has_files = mapping->has_lines |= frame.line != 0;
		mapping->has_inlined |= frames->len > 1;
		location->mapping = mapping->id;
		location->address = frame.address;
	}
	return location;
}

static void encode_tables(struct encoder *e, Pprof__Profile *message)
{
	id_vec frames = {0};

	message->mappings = allocate(e, e->profile->objects.len, sizeof(void *));
	/* pprof takes the first mapping for the program. */
	for (u32 id = 0; id < e->profile->objects.len && !message->n_mappings; id++)
		if (e->profile->objects.items[id].role == OBJECT_INTERPRETER ||
		    e->profile->objects.items[id].role == OBJECT_EMBEDDER)
			mapping_of(e, message, id);
	message->locations = allocate(e, e->locations.ids.len, sizeof(void *));
	vec_for(stack, &e->locations.ids) {
		Pprof__Location *location = encode_location(e, message, *stack, &frames);

		message->locations[message->n_locations++] = location;
	}
	vec_free(&frames);

	/* With no system name, pprof does not take "<module>" for a C++ template and erase it. */
	message->functions = allocate(e, e->functions.ids.len, sizeof(void *));
	vec_for(id, &e->functions.ids) {
		Pprof__Function *function = MESSAGE(e, Pprof__Function, PPROF__FUNCTION__INIT);

		function->id = message->n_functions + 1;
		function->name = subset_add(&e->strings, e->profile->frames.items[*id].name);
		function->file = subset_add(&e->strings, e->profile->frames.items[*id].file);
		function->first_line = e->profile->frames.items[*id].first_line;
		message->functions[message->n_functions++] = function;
	}
	message->strings = allocate(e, e->strings.ids.len, sizeof(char *));
	vec_for(id, &e->strings.ids)
		message->strings[message->n_strings++] = e->profile->strings.items[*id];
}

static void encode_header(struct encoder *e, Pprof__Profile *message)
{
	SCOPED(text_vec_free) text_vec warnings = {0};
	const struct profile_stream *event = &e->profile->info.shown;
	bool counts = e->reading->measure->is_event;

	message->period_measure =
	        counts ? measure(e, event->name, e->reading->measure->unit)
	               : measure(e,
	                         e->reading->dataset->lacks_mode ? "time"
	                                                         : profile_mode(e->profile)->identifier,
	                         "nanoseconds");
	message->period = (s64)(counts ? MAX(event->period, 1) : e->profile->info.period);
	message->measures = allocate(e, 2, sizeof(void *));
	if (e->reading->measure != &measure_time)
		message->measures[message->n_measures++] = measure(e, "samples", "count");
	message->measures[message->n_measures++] = message->period_measure;
	message->start_ns = (s64)dataset_start(e->reading->dataset);
	message->duration_ns = (s64)dataset_duration(e->reading->dataset);
	counters_warn(&e->profile->counters, dataset_stacks(e->reading->dataset), true, &warnings);
	message->comments = allocate(e, warnings.len, sizeof(s64));
	vec_for(warning, &warnings)
		message->comments[message->n_comments++] = text_index(e, *warning);
}

void pprof_encode(const struct reading *reading, struct view_options options, byte_vec *bytes)
{
	struct encoder e = {.reading = reading, .profile = reading->profile};
	Pprof__Profile message = PPROF__PROFILE__INIT;

	text_index(&e, "");
	encode_header(&e, &message);
	encode_samples(&e, &message, options);
	encode_tables(&e, &message);

	size_t size = pprof__profile__get_packed_size(&message);

	vec_reserve(bytes, bytes->len + size);
	bytes->len += pprof__profile__pack(&message, bytes->items + bytes->len);
	vec_for(block, &e.blocks)
		free(*block);
	vec_free(&e.blocks);
	subset_free(&e.strings);
	subset_free(&e.objects);
	subset_free(&e.functions);
	subset_free(&e.locations);
}

static void write_pprof(const struct reading *reading, struct view_options options, FILE *out)
{
	byte_vec message = {0};
	byte_vec packed = {0};

	pprof_encode(reading, options, &message);
	gzip_append(&packed, message.items, message.len);
	fwrite(packed.items, 1, packed.len, out);
	vec_free(&message);
	vec_free(&packed);
}

const struct format format_pprof = {.name = "pprof",
                                    .audience = FOR_PROGRAMS,
                                    .suffixes = {".pprof", ".pb.gz", ".pprof.gz"},
                                    .is_binary = true,
                                    .write = write_pprof};
