#include "object_readings.h"

#include <assert.h>

#include "base/text.h"
#include "heap/holders.h"
#include "heap/walk.h"
#include "python/asyncio.h"
#include "python/contexts.h"
#include "python/imports.h"
#include "python/linecache.h"
#include "python/live_builtins.h"
#include "python/thread_name.h"
#include "python/value_text.h"
#include "python/values.h"
#include "requests/values.h"

/* As in sampler/tasks.c. */
#define MAX_LISTED 250000
#define READ_A_ROUND 64

static void put(struct object_reader *r, const char *text, char end)
{
	vec_append(&r->found, text ? text : "", text ? strlen(text) : 0);
	vec_push(&r->found, (u8)end);
}

static void put_stack(struct object_reader *r, u32 stack)
{
	const struct profile *profile = r->suspended.resolver->profile;
	id_vec frames = {0};

	profile_unfold(profile, stack, &frames);
	vec_for(id, &frames)
		put(r, profile_string(profile, profile->frames.items[*id].name), ';');
	put(r, "", '\n');
	vec_free(&frames);
}

static void put_listed(struct object_reader *r, enum stack_owner owner, const address_vec *listed,
                       bool only_waiting)
{
	struct suspended *s = &r->suspended;
	size_t count = MIN(listed->len, READ_A_ROUND);

	suspended_read(s, owner, listed->items, count, only_waiting);
	for (size_t i = 0; i < count; i++)
		if (s->stacks.items[i].how >= (only_waiting ? SUSPENSION_WAITS : SUSPENSION_RUNNING))
			put_stack(r, suspended_resolve(s, &s->stacks.items[i], 0).stack);
	for (size_t i = 0; i < count; i++) {
		suspended_labels(s, &s->stacks.items[i]);
		suspended_since(s, &s->stacks.items[i]);
	}
}

static void read_tasks(struct object_reader *r)
{
	struct suspended *s = &r->suspended;
	address_vec listed = {0};

	if (!asyncio_is_supported(s->runtime))
		return;
	if (asyncio_find(s->runtime, &s->py))
		user_walk_aim(s->walker, s->target, s->runtime, &s->memory);
	imports_update(&(struct imports){0}, &s->py, py_modules(&s->py, s->runtime->walk.interpreters), 0);
	suspended_survey_threads(s);
	if (asyncio_is_found(s->runtime))
		asyncio_list(s->runtime, &s->py, MAX_LISTED, &listed);
	suspended_list_trio(s, MAX_LISTED - listed.len, &listed);
	assert(listed.len <= MAX_LISTED);
	put_listed(r, OWNER_TASK, &listed, true);
	put_listed(r, OWNER_TASK, &listed, false);
	vec_free(&listed);
}

static void read_greenlets(struct object_reader *r)
{
	struct suspended *s = &r->suspended;
	struct greenlet_census census = {0};
	address_vec listed = {0};

	vec_for(mapping, &s->target->space.live)
		if (mapping->module && module_is_greenlet(mapping->module))
			census = (struct greenlet_census){.code_start = mapping->start, mapping->end};
	/* The second listing relies on what the first has learnt. */
	for (int i = 0; i < 2 && census.code_end; i++)
		greenlets_list(&census, s->runtime, &s->py, &listed);
	put_listed(r, OWNER_GREENLET, &listed, true);
	greenlet_census_free(&census);
	vec_free(&listed);
}

static void read_thread_names(struct object_reader *r)
{
	struct suspended *s = &r->suspended;

	vec_for(thread, r->threads) {
		struct py_slot slot = python_thread_name(s->runtime, &s->py, thread->thread_id, 0);
		SCOPED(mem_release) char *name = py_read_text(&s->py, slot.value);

		put(r, name, '\n');
	}
}

/* The oldest thread state is the main thread's. */
static const struct python_chain *main_thread(const struct object_reader *r)
{
	return &vec_last(r->threads);
}

static void read_values(struct object_reader *r)
{
	struct suspended *s = &r->suspended;
	stack_values values = {0};

	user_walk_python(s->walker, main_thread(r), false, &s->chain);
	/* Ageing must leave the codes of a walk that is under way. */
	code_cache_age(&s->target->codes);
	vec_for(link, &s->chain.links) {
		const struct py_code *code = code_cache_find(&s->target->codes, link->entry.python.value);

		if (!code)
			break;
		stack_values_add(&values, &s->py, code, link->frame,
		                 (struct value_options){py_modules(&s->py, s->runtime->walk.interpreters),
		                                        VALUE_USUAL_TEXT});
	}
	vec_for(frame, &values) {
		vec_for(value, &frame->values) {
			SCOPED(mem_release) char *again = text_printable(value->text, strlen(value->text));

			assert(strcmp(again, value->text) == 0);
			put(r, value->name, '=');
			put(r, value->text, '\n');
		}
	}
	stack_values_cut(&values, 0);
}

static void read_request(struct object_reader *r)
{
	static const char *const paths[] = {"context:order.owner[tenant]", "hold_values:nested[key][0][0]"};
	struct suspended *s = &r->suspended;
	struct request_options options = {.split_count = COUNT(paths), .trace_ids = true};
	SCOPED(values_free) struct values values = {.options = &options};
	struct finding finding = {0};
	struct error error;

	for (size_t i = 0; i < COUNT(paths); i++)
		if (value_path_parse(paths[i], &options.splits[i], &error))
			abort();
	user_walk_python(s->walker, main_thread(r), false, &s->chain);
	values_read(&values, s, &s->chain, context_in(&s->py, main_thread(r)->tstate), true, &finding);

	SCOPED(mem_release) char *trace = trace_text(&finding.trace);

	for (size_t i = 0; i < COUNT(paths); i++) {
		put(r, options.splits[i].label, '=');
		put(r, profile_string(s->resolver->profile, finding.values[i]), '\n');
	}
	put(r, trace, '\n');
}

static void read_classes(struct object_reader *r)
{
	struct suspended *s = &r->suspended;
	struct thread_snapshot thread = {.has_user_stack = true, .thread_pointer = main_thread(r)->thread_id};
	SCOPED(bytes_release) byte_vec record = {0};
	SCOPED(bytes_release) byte_vec stack = {0};
	u64 stack_start;

	s->resolver->modules->options.classes = true;
	user_walk_thread(s->walker, s->target, &thread, false, &record, &stack, &stack_start);

	struct raw_sample sample = raw_sample_of((const void *)record.items, (struct stack_copy){0});

	for (size_t i = 0; i < sample.head->python_entries; i++)
		if (sample.python[i].python.kind != PY_PIN)
			vec_push(&s->chain.links, (struct chain_link){.entry = sample.python[i]});
	if (s->chain.links.len)
		put_stack(r, resolve_chain(s->resolver, s->target, s->runtime, &s->chain, 0).stack);
	s->resolver->modules->options.classes = false;
}

static void read_linecache(struct object_reader *r)
{
	static const char *const files[] = {"<cell>", "<typed>", "<copied>"};
	struct suspended *s = &r->suspended;
	u64 modules = py_modules(&s->py, s->runtime->walk.interpreters);

	for (size_t i = 0; i < COUNT(files); i++) {
		SCOPED(mem_release) char *text = linecache_text(&s->py, modules, files[i]);
		SCOPED(mem_release)
		char *line = mem_format("%u %s", linecache_cell_number(&s->py, modules, files[i]),
		                        text ? text : "none");

		put(r, files[i], ' ');
		put(r, line, '\n');
	}
}

static void read_builtins(struct object_reader *r)
{
	struct suspended *s = &r->suspended;
	SCOPED(builtins_free) struct builtins builtins = {0};

	vec_for(mapping, &s->target->space.live)
		if (mapping->module && text_ends_with(mapping->module->path, "/planted.so"))
			live_builtins_read(&builtins, &mapping->module->image, mapping->bias, s->runtime,
			                   &s->memory);
	hashmap_for(u64, entry, &builtins.by_address)
		put(r, builtins_find(&builtins, *(const u64 *)hashmap_key(&builtins.by_address, entry)),
		    '\n');
}

/* From the planted variables alone, and not far, since the whole would leave time for few inputs. */
static void read_heap(struct object_reader *r)
{
	struct suspended *s = &r->suspended;
	u64 main = py_dict_find(&s->py, py_modules(&s->py, s->runtime->walk.interpreters), "__main__");
	struct series series = {.count = 1};
	SCOPED(places_free) struct places places;
	SCOPED(heap_types_free) struct heap_types types;
	SCOPED(holders_free) struct holders holders;
	SCOPED(walk_free)
	struct heap_walk walk = {series.readings,   &places,  &types,
	                         &s->target->space, 1U << 20, .steps_left = 3000};

	places_init(&places, s->resolver->profile);
	heap_types_init(&types, &s->py, places.profile, s->runtime->walk.code_type);
	walk_init(&walk, true);
	mark_object(&walk.marks, py_field(&s->py, main, s->py.table->module_dict));
	mark_object(&walk.marks, py_field(&s->py, py_module_variable(&s->py, main, "__builtins__"),
	                                  s->py.table->module_dict));
	if (s->py.table->gc_header >= 0)
		walk_add_root(
		        &walk, py_module_variable(&s->py, main, "held"),
		        places_root(&places, PLACE_MODULE, profile_add_string(places.profile, "held"), true),
		        STEP_NAMES);
	walk_stage(&walk);
	walk_tasks(&walk);
	walk_settle_shares(&walk);
	holders_find(&holders, &series, &places);
	for (u32 place = 0; place < places.all.len; place++) {
		SCOPED(mem_release) char *path = places_path(&places, place);

		put(r, path, '\n');
	}
	census_free(series.readings);
}

const struct object_reading object_readings[READINGS] = {
        {"tasks", read_tasks},       {"greenlets", read_greenlets}, {"threads", read_thread_names},
        {"values", read_values},     {"classes", read_classes},     {"linecache", read_linecache},
        {"builtins", read_builtins}, {"request", read_request},     {"heap", read_heap},
};

void object_reader_find_threads(struct object_reader *reader, thread_state_vec *threads)
{
	suspended_list_threads(&reader->suspended, SIZE_MAX, threads);
	assert(threads->len);
}
