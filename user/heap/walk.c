#include "heap/walk.h"

#include "heap/sizes.h"
#include "known/origin_path.h"
#include "python/containers.h"
#include "python/line_table.h"

/* The reader's cache is emptied so often, so that little is stale. */
#define STEPS_A_RENEWAL 2048
/* A container of this length is a node, so that its bytes are not taken for those of a shared owner. */
#define LONG_CONTAINER 64
/* Objects that are read in the order of their addresses share pages. */
#define SORTED_FROM 4096
#define STEADIED_FROM 128
#define MOST_TRIES 3
#define LONGEST_LINE_TABLE (1U << 20)

void walk_init(struct heap_walk *w, bool shows_keys)
{
	w->referrer = (struct referrer){w->types, .shows_keys = shows_keys};
	w->marks = OBJECT_MARKS;
	w->slots = HASHMAP(u32, u64);
	w->task_places = HASHMAP(u64[2], u32);
	w->census->types = HASHMAP(struct type_key, struct type_total);
	vec_push(&w->nodes, (struct node){0});
	vec_cover(&w->index, 1023);
}

void walk_free(struct heap_walk *w)
{
	referrer_free(&w->referrer);
	object_marks_free(&w->marks);
	hashmap_free(&w->task_places);
	hashmap_free(&w->slots);
	vec_free(&w->nodes);
	vec_free(&w->index);
	vec_free(&w->stack);
	vec_free(&w->tasks);
	for (size_t i = 0; i < COUNT(w->queues); i++)
		vec_free(&w->queues[i]);
}

/* The slot that has the object's node, or that is to have it. */
static u32 *slot_of(const struct heap_walk *w, u64 address)
{
	size_t at = hashmap_hash_words(address, address) & (w->index.len - 1);

	while (w->index.items[at] && w->nodes.items[w->index.items[at]].address != address)
		at = (at + 1) & (w->index.len - 1);
	return &w->index.items[at];
}

static u32 add_node(struct heap_walk *w, u64 address, u32 place, u32 keeper, enum step step)
{
	if (4 * w->nodes.len > 3 * w->index.len) {
		size_t slots = 2 * w->index.len;

		vec_free(&w->index);
		vec_cover(&w->index, slots - 1);
		for (u32 id = 1; id < w->nodes.len; id++)
			*slot_of(w, w->nodes.items[id].address) = id;
	}
	mark_object(&w->marks, address);
	vec_push(&w->nodes,
	         (struct node){address, place, keeper, .parent = w->current, .step = step, w->stage});
	return *slot_of(w, address) = (u32)w->nodes.len - 1;
}

static void enqueue(struct heap_walk *w, u32 node)
{
	vec_push(&w->queues[w->places->all.items[w->nodes.items[node].place].cost], node);
}

/* A root's stage is none, so that no referrer changes it. */
static u32 add_root(struct heap_walk *w, u64 address, u32 place, enum step step)
{
	u32 node = add_node(w, address, place, place, step);

	w->nodes.items[node].stage = UINT8_MAX;
	w->nodes.items[node].parent = 0;
	return node;
}

void walk_add_root(struct heap_walk *w, u64 address, u32 place, enum step step)
{
	if (address && !is_marked(&w->marks, address))
		enqueue(w, add_root(w, address, place, step));
}

static u32 line_of(const struct py_reader *py, u64 frame, u64 code)
{
	const struct py_layout *layout = &py->table->walk;
	u64 place = py_field(py, frame, layout->frame_instr);
	u32 copy = (u32)py_field(py, frame, layout->frame_tlbc);
	u64 bytecode = copy ? py_field(py, py_field(py, code, layout->code_tlbc), 8 + 8L * copy)
	                    : code + (u64)layout->code_bytecode;
	s64 offset = layout->has.interpreter_frames ? (s64)(place - bytecode)
	                                            : (s64)(s32)place * layout->instr_scale;
	byte_vec table = {0};
	struct line line = {0};

	if (py_read_raw(py, py_field(py, code, layout->code_lines), true, LONGEST_LINE_TABLE, &table))
		line = line_table_find(py->table->line_format, table.items, table.len,
		                       (u32)py_field(py, code, layout->code_first_line), offset);
	vec_free(&table);
	return line.number;
}

/* A thread's line changes from one reading to the next, so only a task has one. */
u32 walk_frame_place(struct heap_walk *w, u64 frame, enum place_kind kind)
{
	const struct py_reader *py = w->types->py;
	const struct py_layout *layout = &py->table->walk;
	u64 code = py_field(py, frame, layout->frame_code) & ~(u64)layout->reference_tag;
	u64 instruction = py_field(py, frame, layout->frame_instr);
	u64 key[] = {code, kind != PLACE_TASK               ? UINT64_MAX
	                   : layout->has.interpreter_frames ? instruction
	                                                    : (u32)instruction};
	const u32 *known = hashmap_find(&w->task_places, key);

	if (known || !py_is(py, code, "code"))
		return known ? *known : 0;

	struct profile *profile = w->places->profile;
	struct profile_frame named = {.kind = FRAME_PYTHON,
	                              .name = heap_name_at(w->types, py_field(py, code, layout->code_name)),
	                              .file = heap_name_at(w->types, py_field(py, code, layout->code_file)),
	                              .line = kind == PLACE_TASK ? line_of(py, frame, code) : 0,
	                              .first_line = (u32)py_field(py, code, layout->code_first_line)};

	named.flags = named.line ? 0 : FRAME_NO_LINE;

	u32 place = places_root(w->places, kind, profile_add_frame(profile, named),
	                        origin_of_path(profile_string(profile, named.file)) == ORIGIN_MINE);

	return *(u32 *)hashmap_put(&w->task_places, key) = place;
}

/* 0 if it has finished. */
static u32 task_place(struct heap_walk *w, u64 coroutine)
{
	const struct py_reader *py = w->types->py;
	const struct py_layout *layout = &py->table->walk;

	if (!layout->has.interpreter_frames)
		return walk_frame_place(w, py_field(py, coroutine, layout->gen_frame), PLACE_TASK);
	return (s8)py_field(py, coroutine, layout->gen_state) <= layout->gen_running
	               ? walk_frame_place(w, coroutine + (u64)layout->gen_frame, PLACE_TASK)
	               : 0;
}

/* A class is named by its definition, however many modules import it. */
static u32 class_place(struct heap_walk *w, u64 type)
{
	u32 module;
	u32 name;

	heap_class_names(w->types, type, &module, &name);
	return places_step(w->places, places_root(w->places, PLACE_MODULE, module, false), PLACE_NAME, name);
}

static void count_bytes(struct heap_walk *w, u32 place, u32 type, struct object_size size, u64 objects)
{
	struct census *census = w->census;
	u64 key = (u64)type << 32 | place;
	struct type_total *total = hashmap_find_words(&census->types, key, key);

	total = total ? total : hashmap_put(&census->types, &(struct type_key){place, type});
	total->count += objects;
	total->bytes += size.bytes;
	census->objects += objects;
	census->holdings.items[place].bytes += (s64)size.bytes;
	census->footprint.of[FOOTPRINT_OBJECTS] += size.resident - size.buffer;
	census->footprint.of[FOOTPRINT_BUFFERS] += size.buffer;
	w->nodes.items[w->current].bytes += (float)size.bytes;
}

static void count_object(struct heap_walk *w, const struct heap_object *object, u32 place, enum step step)
{
	const struct py_reader *py = w->types->py;
	const struct heap_type *type = object->type;
	struct object_size size = object_size(py, object, w->most_bytes);
	struct holding *holding = census_at(w->census, place);
	u64 storage = type->form == FORM_TENSOR ? tensor_storage(py, object->address) : 0;

	count_bytes(w, place, type->name, size, 1);
	if (storage && !is_marked(&w->marks, storage)) {
		mark_object(&w->marks, storage);
		count_bytes(w, place, type->name, storage_size(py, storage, w->most_bytes), 0);
	}
	if (step >= STEP_NAME && !holding->arrivals++)
		holding->type = type->name;
	holding->descriptors += type->form == FORM_DESCRIPTOR && (s32)py_word(py, object->address, 0) >= 0;
	if (step == STEP_NAMES || (type->form == FORM_TUPLE && step < STEP_NAME))
		return;
	holding->items += size.items;
	if (size.items > holding->longest) {
		holding->longest = size.items;
		holding->length_address = object_length_address(py, object);
	}
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct reference *)a)->address, ((const struct reference *)b)->address);
}

static bool is_scattered(const reference_vec *found)
{
	size_t jumps = 0;

	for (size_t i = 2; i < found->len; i++) {
		u64 page = found->items[i].address / REMOTE_BLOCK;

		/* A dict's keys and values alternate. */
		jumps += page != found->items[i - 1].address / REMOTE_BLOCK &&
		         page != found->items[i - 2].address / REMOTE_BLOCK;
	}
	return jumps > found->len / 2;
}

static void push_found(struct heap_walk *w, u32 place)
{
	reference_vec *found = &w->referrer.found;

	if (found->len >= SORTED_FROM && is_scattered(found))
		vec_sort(found, by_address);
	vec_for(reference, found)
		vec_push(&w->stack, (struct pending){*reference, place, 0});
}

/* A container that grows moves its items now and then, and those are the very ones that people look for. */
static bool read_references(struct heap_walk *w, const struct heap_object *object, enum step step, u32 part)
{
	const struct py_reader *py = w->types->py;
	bool is_long = py_field(py, object_length_address(py, object), 0) >= STEADIED_FROM;

	for (int tries = 1;; tries++) {
		u64 table = is_long ? object_table(py, object) : 0;
		bool has_more = references_of(&w->referrer, object, step == STEP_NAMES, part);

		if (!table || tries == MOST_TRIES)
			return has_more;
		remote_renew(py->memory);
		if (object_table(py, object) == table)
			return has_more;
	}
}

static void expand(struct heap_walk *w, const struct heap_object *object, u32 place, enum step step, u32 part)
{
	bool has_more = read_references(w, object, step, part);

	if (!part)
		count_object(w, object, place, step);
	if (has_more)
		vec_push(&w->stack, (struct pending){{object->address, 0, step, 0}, place, part + 1});
	w->steps_left -= MIN(w->steps_left, w->referrer.words.len);
	push_found(w, place);
}

static u32 place_after(struct heap_walk *w, const struct pending *pending)
{
	enum step step = pending->reference.step;

	return step < STEP_NAME ? pending->from
	                        : places_step(w->places, pending->from,
	                                      step == STEP_NAME   ? PLACE_NAME
	                                      : step == STEP_ITEM ? PLACE_ITEM
	                                                          : PLACE_KEY,
	                                      pending->reference.label);
}

static void meet_again(struct heap_walk *w, const struct pending *pending)
{
	u32 id = *slot_of(w, pending->reference.address);
	struct node *node = &w->nodes.items[id];

	if (!id || node->stage != w->stage)
		return;

	u32 keeper = places_common(w->places, node->keeper, pending->from);
	u32 other = pending->from;

	if (!node->is_done) {
		u32 place = place_after(w, pending);

		if (w->places->all.items[place].cost < w->places->all.items[node->place].cost) {
			other = node->place;
			node->place = place;
			node->parent = w->current;
			node->step = (u8)pending->reference.step;
			enqueue(w, id);
		}
	}
	node->other = keeper != node->keeper || other != pending->from ? other : node->other;
	node->keeper = keeper;
}

/* What a variable has now, if that is another object and has not been counted; or 0. */
static u64 bound_now(struct heap_walk *w, u64 slot, u64 before)
{
	if (!slot)
		return 0;
	remote_renew(w->types->py->memory);

	u64 address = remote_word(w->types->py->memory, slot);

	return address != before && !is_marked(&w->marks, address) ? address : 0;
}

static void follow(struct heap_walk *w, const struct pending *pending)
{
	u64 address = pending->reference.address;
	enum step step = pending->reference.step;
	struct heap_object object;

	if (!pending->part && is_marked(&w->marks, address)) {
		meet_again(w, pending);
		return;
	}
	if (step == STEP_GUESS
	            ? space_find(w->code, address, 0) || !heap_guess_object(w->types, address, &object)
	            : !heap_object_at(w->types, address, &object)) {
		u64 rebound = bound_now(w, pending->reference.slot, address);

		w->census->changed += step != STEP_GUESS && !rebound;
		if (rebound)
			vec_push(&w->stack, (struct pending){{rebound, pending->reference.label, step, 0},
			                                     pending->from,
			                                     0});
		return;
	}
	if (pending->part) {
		expand(w, &object, pending->from, step, pending->part);
		return;
	}

	bool is_long =
	        py_field(w->types->py, object_length_address(w->types->py, &object), 0) >= LONG_CONTAINER;
	u32 task = object.type->form == FORM_COROUTINE ? task_place(w, address) : 0;

	if (task && !w->takes_tasks) {
		vec_push(&w->tasks, add_root(w, address, task, STEP_NAME));
	} else if (task || object.type->form == FORM_TYPE) {
		enqueue(w, add_root(w, address, task ? task : class_place(w, address), STEP_NAME));
	} else if (object.references > 1 || is_long) {
		u32 node = add_node(w, address, place_after(w, pending), pending->from, step);

		if (is_long && pending->reference.slot)
			*(u64 *)hashmap_put(&w->slots, &node) = pending->reference.slot;
		enqueue(w, node);
	} else {
		mark_object(&w->marks, address);
		expand(w, &object, place_after(w, pending), step, 0);
	}
}

static bool may_step(struct heap_walk *w)
{
	if (++w->steps_taken % STEPS_A_RENEWAL == 0)
		remote_renew(w->types->py->memory);
	w->census->is_cut |= !w->steps_left;
	w->steps_left -= w->steps_left != 0;
	return !w->census->is_cut;
}

static void follow_all(struct heap_walk *w)
{
	while (w->stack.len && may_step(w)) {
		struct pending pending = w->stack.items[--w->stack.len];

		follow(w, &pending);
	}
	w->stack.len = 0;
}

void walk_add_found(struct heap_walk *w, u32 place)
{
	w->current = 0;
	push_found(w, place);
	follow_all(w);
}

static void expand_node(struct heap_walk *w, u32 id)
{
	struct node *node = &w->nodes.items[id];
	struct heap_object object;

	if (node->is_done || !may_step(w))
		return;
	node->is_done = true;
	w->current = id;

	const u64 *slot = hashmap_find(&w->slots, &id);
	u64 rebound = slot ? bound_now(w, *slot, node->address) : 0;

	if (heap_object_at(w->types, rebound ? rebound : node->address, &object)) {
		mark_object(&w->marks, object.address);
		expand(w, &object, node->place, node->step, 0);
	} else {
		w->census->changed++;
	}
	follow_all(w);
}

/* Each queue is taken in order, so that of two equal paths the earlier root's wins. */
void walk_stage(struct heap_walk *w)
{
	for (bool has_more = true; has_more;) {
		has_more = false;
		for (id_vec *queue = w->queues; queue < w->queues + COUNT(w->queues); queue++) {
			has_more |= queue->len != 0;
			for (size_t i = 0; i < queue->len; i++)
				expand_node(w, queue->items[i]);
			vec_free(queue);
		}
	}
	w->current = 0;
	w->stage++;
}

void walk_tasks(struct heap_walk *w)
{
	w->takes_tasks = true;
	vec_for(node, &w->tasks)
		enqueue(w, *node);
	walk_stage(w);
}
