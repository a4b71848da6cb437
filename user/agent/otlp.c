/* OTLP profiles over HTTP: one resource, with one profile, for each series. */
#include <otlp.pb-c.h>

#include "agent/protocol.h"
#include "base/text.h"
#include "export/gzip.h"
#include "export/subset.h"
#include "reading/view.h"

struct attribute {
	u32 key;
	u32 text; /* 0 if it is a number. */
	u32 number;
};

/* Each subset starts with id 0, which makes the empty first entry that every table must have. */
struct encoder {
	struct dataset *dataset;
	struct profile *profile;
	struct view view;
	struct subset strings;
	struct subset objects;
	struct subset functions; /* Frames that have nothing but a name, a file and a first line. */
	struct subset locations;
	struct subset stacks;
	struct hashmap attribute_numbers;
	VEC(Otlp__Attribute *) attributes;
	struct hashmap link_numbers; /* By the strings of the trace's id and the span's. */
	VEC(Otlp__Link *) links;
	VEC(void *) blocks; /* Everything that the message points at. */
};

static void *own(struct encoder *e, void *block)
{
	vec_push(&e->blocks, block);
	return block;
}

#define ARRAY(e, count, type) ((type *)own(e, mem_alloc(count, sizeof(type))))
#define ONE(e, type, ...) ((type *)own(e, mem_copy((type[]){__VA_ARGS__}, sizeof(type))))

static s32 string_number(struct encoder *e, u32 id)
{
	return (s32)subset_add(&e->strings, id);
}

static s32 text_number(struct encoder *e, const char *text)
{
	return string_number(e, profile_add_string(e->profile, text));
}

/* A number if `text` is NULL. */
static Otlp__Value *value_of(struct encoder *e, const char *text, u64 number)
{
	Otlp__Value *value = ONE(e, Otlp__Value, OTLP__VALUE__INIT);

	value->kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value->text = own(e, mem_string(text));
	else
		value->number = (s64)number;
	return value;
}

static s32 attribute_number(struct encoder *e, const char *key, const char *text, u32 number)
{
	struct attribute attribute = {.key = profile_add_string(e->profile, key),
	                              .text = text ? profile_add_string(e->profile, text) : 0,
	                              .number = number};
	s32 *known = hashmap_put(&e->attribute_numbers, &attribute);

	if (!*known) {
		*known = (s32)e->attributes.len;
		vec_push(&e->attributes, ONE(e, Otlp__Attribute, OTLP__ATTRIBUTE__INIT));
		vec_last(&e->attributes)->key = string_number(e, attribute.key);
		vec_last(&e->attributes)->value = value_of(e, text, number);
	}
	return *known;
}

static Otlp__Measure *measure(struct encoder *e, const char *name, const char *unit)
{
	Otlp__Measure *message = ONE(e, Otlp__Measure, OTLP__MEASURE__INIT);

	message->name = text_number(e, name);
	message->unit = text_number(e, unit);
	return message;
}

static ProtobufCBinaryData id_bytes(struct encoder *e, u32 hexadecimal, size_t size)
{
	const char *text = profile_string(e->profile, hexadecimal);
	u8 *bytes = ARRAY(e, size, u8);

	for (size_t i = 0; i < size && strlen(text) == 2 * size; i++)
		bytes[i] = (u8)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
	return (ProtobufCBinaryData){size, bytes};
}

/* The first link that is asked for must be the empty one. */
static s32 link_number(struct encoder *e, u32 labels)
{
	u32 ids[] = {profile_label(e->profile, labels, LABEL_TRACE),
	             profile_label(e->profile, labels, LABEL_SPAN)};
	s32 *known = hashmap_put(&e->link_numbers, ids);

	if (e->link_numbers.len > e->links.len) {
		*known = (s32)e->links.len;
		vec_push(&e->links, ONE(e, Otlp__Link, OTLP__LINK__INIT));
		vec_last(&e->links)->trace = id_bytes(e, ids[0], 16);
		vec_last(&e->links)->span = id_bytes(e, ids[1], 8);
	}
	return *known;
}

static Otlp__Sample *encode_sample(struct encoder *e, const struct total *total)
{
	Otlp__Sample *sample = ONE(e, Otlp__Sample, OTLP__SAMPLE__INIT);
	const char *name = profile_thread_name(e->profile, total->thread);
	u32 tid = e->profile->threads.items[total->thread].tid;

	sample->stack = (s32)subset_add(&e->stacks, view_stack(&e->view, total->thread, total->stack));
	sample->values =
	        ONE(e, s64, (s64)(dataset_measure(e->dataset)->is_weight ? total->weight : total->count));
	sample->n_values = 1;
	sample->attributes = ARRAY(e, 2 + (total->labels ? PROFILE_MAX_LABELS : 0), s32);
	sample->link = link_number(e, total->labels);
	for (u32 id = total->labels; id; id = e->profile->labels.items[id].rest) {
		struct profile_label label = e->profile->labels.items[id];
		const char *key = profile_string(e->profile, label.key);

		if (strcmp(key, LABEL_TRACE) != 0 && strcmp(key, LABEL_SPAN) != 0)
			sample->attributes[sample->n_attributes++] =
			        attribute_number(e, key, profile_string(e->profile, label.value), 0);
	}
	if (tid)
		sample->attributes[sample->n_attributes++] = attribute_number(e, "thread.id", NULL, tid);
	if (*name)
		sample->attributes[sample->n_attributes++] = attribute_number(e, "thread.name", name, 0);
	return sample;
}

static Otlp__Profile *encode_profile(struct encoder *e, struct batch batch)
{
	Otlp__Profile *message = ONE(e, Otlp__Profile, OTLP__PROFILE__INIT);

	message->measure = measure(e, profile_mode(e->profile)->identifier, "nanoseconds");
	/* Pyroscope names a profile for its period's type, but knows off-CPU time by its having none. */
	if (e->profile->info.mode != MODE_OFF_CPU) {
		message->period_measure = message->measure;
		message->period = (s64)e->profile->info.period;
	}
	if (!dataset_measure(e->dataset)->is_weight)
		message->measure = measure(e, "samples", "count");
	message->start_ns = batch_start(batch);
	message->duration_ns = dataset_duration(e->dataset);
	message->id = (ProtobufCBinaryData){.len = BATCH_ID_SIZE, .data = ARRAY(e, BATCH_ID_SIZE, u8)};
	batch_id(batch, message->id.data);
	message->samples = ARRAY(e, batch.end - batch.first, Otlp__Sample *);
	for (size_t i = batch.first; i < batch.end; i++)
		message->samples[message->n_samples++] = encode_sample(e, &e->dataset->totals.items[i]);
	return message;
}

static Otlp__Resource *encode_resource(struct encoder *e, struct batch batch)
{
	SCOPED(label_vec_free)
	label_vec labels = labels_of_process(e->profile, batch_process(batch), batch.labels);
	Otlp__Resource *resource = ONE(e, Otlp__Resource, OTLP__RESOURCE__INIT);

	resource->pairs = ARRAY(e, labels.len, Otlp__Pair *);
	vec_for(label, &labels) {
		Otlp__Pair *pair = ONE(e, Otlp__Pair, OTLP__PAIR__INIT);
		u64 pid = 0;
		bool is_number =
		        strcmp(label->name, "pid") == 0 && text_to_uint(label->value, 0, UINT32_MAX, &pid);

		pair->key = own(e, mem_string(label->attribute));
		pair->value = value_of(e, is_number ? NULL : label->value, pid);
		resource->pairs[resource->n_pairs++] = pair;
	}
	return resource;
}

static Otlp__Source *encode_source(struct encoder *e, struct batch batch)
{
	Otlp__Source *source = ONE(e, Otlp__Source, OTLP__SOURCE__INIT);
	Otlp__Scoped *scoped = ONE(e, Otlp__Scoped, OTLP__SCOPED__INIT);

	scoped->scope = ONE(e, Otlp__Scope, OTLP__SCOPE__INIT);
	scoped->scope->name = "pyebpf";
	scoped->scope->version = PYEBPF_VERSION;
	scoped->profiles = ONE(e, Otlp__Profile *, encode_profile(e, batch));
	scoped->n_profiles = 1;
	source->resource = encode_resource(e, batch);
	source->scoped = ONE(e, Otlp__Scoped *, scoped);
	source->n_scoped = 1;
	return source;
}

static void encode_stacks(struct encoder *e, Otlp__Tables *tables)
{
	id_vec frames = {0};

	tables->stacks = ARRAY(e, e->stacks.ids.len, Otlp__Stack *);
	vec_for(id, &e->stacks.ids) {
		Otlp__Stack *stack = ONE(e, Otlp__Stack, OTLP__STACK__INIT);

		profile_unfold(e->profile, *id, &frames);
		stack->locations = ARRAY(e, frames.len, s32);
		for (size_t i = frames.len; i--;)
			stack->locations[stack->n_locations++] =
			        (s32)subset_add(&e->locations, frames.items[i]);
		tables->stacks[tables->n_stacks++] = stack;
	}
	vec_free(&frames);
}

static s32 mapping_number(struct encoder *e, Otlp__Tables *tables, u32 id)
{
	struct profile_object object = e->profile->objects.items[id];
	u32 number = subset_add(&e->objects, id);

	if (number == tables->n_mappings) {
		Otlp__Mapping *mapping = ONE(e, Otlp__Mapping, OTLP__MAPPING__INIT);

		mapping->path = string_number(e, object.path);
		if (object.build_id) {
			mapping->attributes =
			        ONE(e, s32,
			            attribute_number(e, "process.executable.build_id.gnu",
			                             profile_string(e->profile, object.build_id), 0));
			mapping->n_attributes = 1;
		}
		tables->mappings[tables->n_mappings++] = mapping;
	}
	return (s32)number;
}

static void describe_location(struct encoder *e, Otlp__Tables *tables, u32 id, Otlp__Location *location)
{
	static const char *const kinds[FRAME_KIND_COUNT] = {NULL, "cpython", "native", "kernel"};
	struct profile_frame frame = e->profile->frames.items[id];
	struct profile_frame function = {
	        .name = frame.name, .file = frame.file, .first_line = frame.first_line};
	Otlp__Line *line = ONE(e, Otlp__Line, OTLP__LINE__INIT);

	line->function = (s32)subset_add(&e->functions, profile_add_frame(e->profile, function));
	line->number = frame.line;
	location->lines = ONE(e, Otlp__Line *, line);
	location->n_lines = 1;
	if (frame.kind == FRAME_MARKER)
		return;
	location->attributes = ONE(e, s32, attribute_number(e, "profile.frame.type", kinds[frame.kind], 0));
	location->n_attributes = 1;
	if (frame.kind == FRAME_PYTHON || !frame.object)
		return;
	location->mapping = mapping_number(e, tables, frame.object);
	location->address = frame.address;

	Otlp__Mapping *mapping = tables->mappings[location->mapping];

	mapping->limit = MAX(mapping->limit, frame.address + 1);
}

/* Each table adds to those after it. */
static Otlp__Tables *encode_tables(struct encoder *e)
{
	Otlp__Tables *tables = ONE(e, Otlp__Tables, OTLP__TABLES__INIT);

	encode_stacks(e, tables);
	tables->mappings = ARRAY(e, e->profile->objects.len, Otlp__Mapping *);
	mapping_number(e, tables, 0);
	tables->locations = ARRAY(e, e->locations.ids.len, Otlp__Location *);
	vec_for(id, &e->locations.ids) {
		Otlp__Location *location = ONE(e, Otlp__Location, OTLP__LOCATION__INIT);

		if (*id)
			describe_location(e, tables, *id, location);
		tables->locations[tables->n_locations++] = location;
	}
	tables->functions = ARRAY(e, e->functions.ids.len, Otlp__Function *);
	vec_for(id, &e->functions.ids) {
		Otlp__Function *function = ONE(e, Otlp__Function, OTLP__FUNCTION__INIT);

		function->name = string_number(e, e->profile->frames.items[*id].name);
		function->file = string_number(e, e->profile->frames.items[*id].file);
		function->first_line = e->profile->frames.items[*id].first_line;
		tables->functions[tables->n_functions++] = function;
	}
	tables->links = e->links.items;
	tables->n_links = e->links.len;
	tables->attributes = e->attributes.items;
	tables->n_attributes = e->attributes.len;
	tables->strings = ARRAY(e, e->strings.ids.len, char *);
	vec_for(id, &e->strings.ids)
		tables->strings[tables->n_strings++] = e->profile->strings.items[*id];
	return tables;
}

/* Without a body, it only measures. */
static size_t encode_request(struct batch batch, byte_vec *body)
{
	struct encoder e = {.dataset = batch.dataset,
	                    .profile = &batch.dataset->profile,
	                    .attribute_numbers = HASHMAP(struct attribute, s32),
	                    .link_numbers = HASHMAP(u32[2], s32)};
	struct subset *subsets[] = {&e.strings, &e.objects, &e.functions, &e.locations, &e.stacks};
	Otlp__Request request = OTLP__REQUEST__INIT;

	view_init(&e.view, e.profile, (struct view_options){.granularity = BY_ADDRESS});
	for (size_t i = 0; i < COUNT(subsets); i++)
		subset_add(subsets[i], 0);
	vec_push(&e.attributes, ONE(&e, Otlp__Attribute, OTLP__ATTRIBUTE__INIT));
	link_number(&e, 0);
	request.sources = ARRAY(&e, batch.end - batch.first, Otlp__Source *);
	for (struct batch one; batch_next_series(&batch, &one);)
		request.sources[request.n_sources++] = encode_source(&e, one);
	request.tables = encode_tables(&e);

	size_t size = otlp__request__get_packed_size(&request);

	if (body) {
		u8 *packed = ARRAY(&e, size, u8);

		gzip_append(body, packed, otlp__request__pack(&request, packed));
	}
	vec_for(block, &e.blocks)
		free(*block);
	for (size_t i = 0; i < COUNT(subsets); i++)
		subset_free(subsets[i]);
	vec_free(&e.blocks);
	vec_free(&e.attributes);
	hashmap_free(&e.attribute_numbers);
	hashmap_free(&e.link_numbers);
	vec_free(&e.links);
	view_free(&e.view);
	return size;
}

/* Pyroscope gives each series its own copy of the tables, and applies its limits to the sum. */
static size_t encode(struct batch batch, byte_vec *body)
{
	size_t size = encode_request(batch, body);
	size_t apart = 0;

	for (struct batch rest = batch, one;
	     batch_next_series(&rest, &one) && one.end - one.first < batch.end - batch.first;)
		apart += encode_request(one, NULL);
	return MAX(size, apart);
}

static char *rejection(const u8 *bytes, size_t size)
{
	Otlp__Response *response = otlp__response__unpack(NULL, size, bytes);
	char *reason = NULL;

	if (response && response->rejection && response->rejection->profiles > 0)
		reason = mem_string(response->rejection->reason);
	otlp__response__free_unpacked(response, NULL);
	return reason;
}

/* The specification forbids any other retry: a 500 is how the Collector refuses for good. */
static bool is_passing(u32 status)
{
	return status == 429 || (status >= 502 && status <= 504);
}

static char *complaint(const u8 *bytes, size_t size)
{
	Otlp__Status *status = otlp__status__unpack(NULL, size, bytes);
	char *message = status && *status->message ? mem_string(status->message) : NULL;

	otlp__status__free_unpacked(status, NULL);
	return message;
}

const struct protocol protocol_otlp = {
        .name = "otlp",
        .path = "/v1development/profiles",
        .headers = "Content-Type: application/x-protobuf\nContent-Encoding: gzip\n",
        .variable = "PYEBPF_OTLP_HEADERS",
        .not_found = "a Collector needs a profiles pipeline and --feature-gates=service.profilesSupport",
        .keeps_traces = true,
        .keeps_threads = true,
        .is_passing = is_passing,
        .complaint = complaint,
        .encode = encode,
        .rejection = rejection,
};
