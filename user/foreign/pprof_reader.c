/* A pprof profile. Of its measures, the one that is wanted is read, else its default, else the last. */
#include <inttypes.h>
#include <pprof.pb-c.h>

#include "base/text.h"
#include "foreign/readers.h"

#define CHUNK (1 << 20)

struct reader {
	struct stack_list *list;
	const Pprof__Profile *message;
	struct hashmap mappings, functions, locations; /* From an id to its message. */
	size_t measure;
	u64 scale;
};

static void reader_free(struct reader *r)
{
	hashmap_free(&r->mappings);
	hashmap_free(&r->functions);
	hashmap_free(&r->locations);
}

static const char *text_at(const struct reader *r, s64 index)
{
	return (u64)index < r->message->n_strings ? r->message->strings[index] : "";
}

static const void *entry_of(const struct hashmap *table, u64 id)
{
	const void *const *entry = hashmap_find(table, &id);

	return entry ? *entry : NULL;
}

static void index_tables(struct reader *r)
{
	const Pprof__Profile *message = r->message;

	r->mappings = r->functions = r->locations = HASHMAP(u64, void *);
	for (size_t i = 0; i < message->n_mappings; i++)
		*(void **)hashmap_put(&r->mappings, &message->mappings[i]->id) = message->mappings[i];
	for (size_t i = 0; i < message->n_functions; i++)
		*(void **)hashmap_put(&r->functions, &message->functions[i]->id) = message->functions[i];
	for (size_t i = 0; i < message->n_locations; i++)
		*(void **)hashmap_put(&r->locations, &message->locations[i]->id) = message->locations[i];
}

/* In nanoseconds, or 0 if it is no time. */
static u64 period_of(const struct reader *r)
{
	struct stack_list of_period = {0};
	const Pprof__Measure *measure = r->message->period_measure;
	u64 size = measure ? stack_list_set_unit(&of_period, text_at(r, measure->unit)) : 0;

	return size && of_period.unit == LISTED_NANOSECONDS &&
	                       (u64)r->message->period <= 3600 * NS_PER_S / size
	               ? (u64)r->message->period * size
	               : 0;
}

static int choose_measure(struct reader *r, const char *path, struct error *error)
{
	const Pprof__Profile *message = r->message;
	struct stack_list *list = r->list;
	const char *wanted = list->wanted ? list->wanted : text_at(r, message->default_measure);
	SCOPED(mem_release) char *names = mem_string("");
	size_t found = 0;

	for (size_t i = 0; i < MIN(message->n_measures, 100); i++) {
		found = strcmp(text_at(r, message->measures[i]->name), wanted) == 0 ? i + 1 : found;
		text_append(&names, "%s%.40s", i ? ", " : "", text_at(r, message->measures[i]->name));
	}
	if (!found && list->wanted)
		return FAIL(error, ENOENT, "%s has no event '%s', only %s; choose one of those", path, wanted,
		            names);
	r->measure = (found ? found : message->n_measures) - 1;

	const char *name = text_at(r, message->measures[r->measure]->name);
	const char *unit = text_at(r, message->measures[r->measure]->unit);

	r->scale = stack_list_set_unit(list, unit);
	if (!r->scale)
		return FAIL(error, EINVAL,
		            "%s measures %s in '%s', which is no time, size or count; choose another of %s "
		            "with --event",
		            path, name, unit, names);
	list->period = period_of(r);
	/* Each sample stands for one period. */
	if (list->unit == LISTED_EVENTS && strcmp(name, "samples") == 0) {
		list->unit = list->period ? LISTED_NANOSECONDS : LISTED_SAMPLES;
		r->scale = MAX(list->period, 1);
		name = list->period ? text_at(r, message->period_measure->name) : name;
	}
	for (enum profile_mode mode = 0; mode < MODE_COUNT; mode++) {
		if (text_starts_with(name, mode_info(mode)->identifier)) {
			list->mode = mode;
			list->knows_mode = true;
		}
	}

	SCOPED(mem_release)
	char *event = text_printable(name, MIN(strlen(name), sizeof(list->event) / 4 * 3));

	snprintf(list->event, sizeof(list->event), "%s",
	         *event && strlen(event) < sizeof(list->event) ? event : unit);
	list->duration = (u64)message->duration_ns <= LISTED_LARGEST_SUM ? (u64)message->duration_ns : 0;
	return 0;
}

static bool push_location(struct reader *r, const Pprof__Location *location)
{
	const Pprof__Mapping *mapping = entry_of(&r->mappings, location->mapping);
	const char *object = mapping ? text_at(r, mapping->path) : "";
	char address[32];

	for (size_t i = location->n_lines; i--;) {
		const Pprof__Function *function = entry_of(&r->functions, location->lines[i]->function);

		if (!function)
			return false;

		struct listed_frame frame = {text_at(r, function->name), text_at(r, function->file), object,
		                             (u32)location->lines[i]->number, (u32)function->first_line};

		stack_list_push(r->list, stack_list_frame(r->list->profile, frame));
	}
	snprintf(address, sizeof(address), "0x%" PRIx64, location->address);
	if (!location->n_lines)
		stack_list_push(r->list,
		                stack_list_frame(r->list->profile,
		                                 (struct listed_frame){address, "", .object = object}));
	return true;
}

/* Profilers spell the keys in several ways. */
static const char *label_of(const struct reader *r, const Pprof__Sample *sample, const char *const *keys,
                            u32 *number)
{
	for (size_t i = 0; i < sample->n_labels; i++) {
		const Pprof__Label *label = sample->labels[i];

		if (!text_matches_any(text_at(r, label->key), keys))
			continue;
		*number =
		        (u32)(label->text ? strtoull(text_at(r, label->text), NULL, 10) : (u64)label->number);
		return text_at(r, label->text);
	}
	return "";
}

static bool add_sample(struct reader *r, const Pprof__Sample *sample)
{
	struct profile *profile = r->list->profile;
	struct profile_process process = {0};
	struct profile_thread thread = {0};

	if (r->measure >= sample->n_values || (u64)sample->values[r->measure] > LISTED_LARGEST_SUM / r->scale)
		return false;
	for (size_t i = sample->n_locations; i--;) {
		const Pprof__Location *location = entry_of(&r->locations, sample->locations[i]);

		if (!location || (r->list->depth <= PROFILE_MAX_DEPTH && !push_location(r, location)))
			return false;
	}
	label_of(r, sample, (const char *[]){"pid", "process[._]pid", NULL}, &process.pid);
	label_of(r, sample, (const char *[]){"tid", "thread[._ ]id", NULL}, &thread.tid);
	process.name = profile_add_string(
	        profile, label_of(r, sample, (const char *[]){"process", "comm", NULL}, &(u32){0}));
	thread.comm = profile_add_string(
	        profile, label_of(r, sample, (const char *[]){"thread", "thread[._ ]name", NULL}, &(u32){0}));
	return stack_list_close(r->list, process, thread, (u64)sample->values[r->measure] * r->scale);
}

static int add_samples(struct stack_list *list, const Pprof__Profile *message, const char *path,
                       struct error *error)
{
	SCOPED(reader_free) struct reader r = {.list = list, message};
	int result = choose_measure(&r, path, error);

	index_tables(&r);
	for (size_t i = 0; !result && i < message->n_samples; i++)
		if (!add_sample(&r, message->samples[i]))
			result = FAIL(
			        error, EINVAL,
			        "sample %zu of %s has a value that is negative or too large, or a frame that "
			        "the file lacks; name a profile as it was recorded, not a difference of two",
			        i + 1, path);
	return result;
}

int pprof_read(struct stack_list *list, FILE *file, const char *path, struct error *error)
{
	byte_vec bytes = {0};
	int result;

	list->format = "a pprof profile";
	list->has_measures = true;
	for (size_t got = 1; got && bytes.len <= FOREIGN_LARGEST_MIB << 20; bytes.len += got) {
		vec_reserve(&bytes, bytes.len + CHUNK);
		got = fread(bytes.items + bytes.len, 1, CHUNK, file);
	}

	bool fits = bytes.len <= FOREIGN_LARGEST_MIB << 20;
	Pprof__Profile *message = fits ? pprof__profile__unpack(NULL, bytes.len, bytes.items) : NULL;

	vec_free(&bytes);
	if (message && message->n_measures && message->n_strings)
		result = add_samples(list, message, path, error);
	else
		result = FAIL(error, EINVAL,
		              "%s is not a pyebpf capture, nor a whole pprof profile of up to %d MiB "
		              "(Perfetto's traces are not read); " FOREIGN_REMEDY,
		              path, FOREIGN_LARGEST_MIB);
	pprof__profile__free_unpacked(message, NULL);
	return result;
}
