#include "stacks/merge.h"

void merger_free(struct merger *merger)
{
	vec_free(&merger->placed);
	vec_free(&merger->starts);
	vec_free(&merger->activations);
	vec_free(&merger->frames);
}

static void place(struct merger *merger, u32 frame, size_t activation)
{
	vec_push(&merger->placed, (struct placed_frame){frame, (u32)activation, (u32)merger->placed.len});
}

static bool is_eval(const struct merge_input *input, const struct merge_chain *chain, size_t index)
{
	return input->native[index].role == MERGE_EVAL &&
	       input->native[index].interpreter == chain->interpreter;
}

/* The interpreter's frame, from `first` outward, that holds the address; or the number of frames. */
static size_t holder_of(const struct merge_input *input, const struct merge_chain *chain, u64 pin,
                        size_t first)
{
	for (size_t i = first; i < input->native_count; i++) {
		const struct merge_native *frame = &input->native[i];

		if (frame->interpreter != chain->interpreter || pin < frame->sp)
			continue;
		/* Where the walk was cut, the frame's upper end is not known. */
		if (i + 1 < input->native_count ? pin < frame[1].sp && !frame[1].restarts
		                                : is_eval(input, chain, i))
			return i;
	}
	return input->native_count;
}

/*
 * Compiled frames have no pin. Those outside every activation take the place of the interpreter's outermost
 * frame that libc has called, which is main() or a thread's start.
 */
static size_t compiled_root(const struct merge_input *input, const struct merge_chain *chain, size_t first)
{
	for (size_t i = input->native_count; !input->native_cut && i-- > first + 1;)
		if (!input->native[i].interpreter && input->native[i - 1].interpreter == chain->interpreter)
			return i - 1;
	return input->native_count;
}

static void place_by_address(struct merger *merger, const struct merge_input *input,
                             const struct merge_chain *chain)
{
	size_t waiting = merger->placed.len;
	size_t next = 0;

	for (const struct merge_python *entry = chain->entries; entry < chain->entries + chain->count;
	     entry++) {
		if (!entry->pin) {
			place(merger, entry->frame, input->native_count);
			continue;
		}

		size_t holder = holder_of(input, chain, entry->pin, next);

		if (holder == input->native_count)
			continue;
		while (waiting < merger->placed.len)
			merger->placed.items[waiting++].activation = (u32)holder;
		next = holder + 1;
	}
	/* A chain that was cut ends without its last pin. */
	while (next < input->native_count && !is_eval(input, chain, next))
		next++;
	if (next == input->native_count && waiting < merger->placed.len &&
	    chain->entries[chain->count - 1].is_compiled)
		next = compiled_root(input, chain,
		                     waiting ? merger->placed.items[waiting - 1].activation + 1 : 0);
	while (waiting < merger->placed.len)
		merger->placed.items[waiting++].activation = (u32)next;
}

static void list_activations(id_vec *activations, const struct merge_input *input,
                             const struct merge_chain *chain)
{
	bool by_pin = chain->method == MERGE_BY_PIN_COUNT && !chain->cut;
	size_t next = 0;

	activations->len = 0;
	for (size_t i = 0; by_pin && i < chain->count; i++) {
		size_t holder = chain->entries[i].pin ? holder_of(input, chain, chain->entries[i].pin, next)
		                                      : input->native_count;

		if (holder < input->native_count) {
			vec_push(activations, (u32)holder);
			next = holder + 1;
		}
	}
	for (size_t i = 0; !by_pin && i < input->native_count; i++)
		if (is_eval(input, chain, i))
			vec_push(activations, (u32)i);
}

/* A frame is current, and still idle, for a moment before its activation links its cframe. */
static void add_unpinned_activation(id_vec *activations, const struct merge_input *input,
                                    const struct merge_chain *chain)
{
	size_t first_pinned = activations->len ? activations->items[0] : input->native_count;

	for (size_t i = 0; i < first_pinned; i++) {
		if (is_eval(input, chain, i)) {
			vec_insert(activations, 0, (u32)i);
			return;
		}
	}
}

static void place_by_count(struct merger *merger, const struct merge_input *input,
                           const struct merge_chain *chain)
{
	id_vec *activations = &merger->activations;
	bool exact = !input->native_cut && !chain->cut && !chain->may_be_nested;
	size_t count = 0;
	size_t frames = 0;
	size_t running = 0;

	list_activations(activations, input, chain);
	for (; count < chain->count && !chain->entries[count].pin; count++) {
		frames += !chain->entries[count].is_awaiter;
		running += !chain->entries[count].idle;
	}
	if (activations->len < frames && chain->entries[0].idle)
		add_unpinned_activation(activations, input, chain);

	/* A frame also looks idle while it is traced, and for a moment as it starts and ends. */
	bool all_run = exact && activations->len == frames;
	bool top_runs = !frames || all_run || !chain->entries[0].idle || !exact || activations->len > running;
	/* At that moment the innermost activation may also have no frame at all. */
	size_t next =
	        exact && frames && !all_run && !chain->entries[0].idle && activations->len == running + 1;

	for (size_t i = 0; i < count; i++) {
		bool runs = !chain->entries[i].is_awaiter &&
		            (i == 0 ? top_runs : all_run || !chain->entries[i].idle);
		/* An idle frame goes with the frame that it delegates to. */
		size_t index = runs ? next++ : next - (next > 0);

		place(merger, chain->entries[i].frame,
		      index < activations->len ? activations->items[index] : input->native_count);
	}
}

static bool is_whole(const struct merge_input *input)
{
	for (size_t i = 0; i < input->native_count; i++)
		if (input->native[i].gap)
			return false;
	return !input->native_cut;
}

bool merge_pairs_up(const struct merge_input *input, const struct merge_chain *chain)
{
	size_t activations = 0;
	size_t frames = 0;
	size_t running = 0;
	size_t next = 0;

	for (const struct merge_python *entry = chain->entries; entry < chain->entries + chain->count;
	     entry++) {
		frames += !entry->pin && !entry->is_awaiter;
		running += !entry->pin && !entry->idle;
		activations += entry->pin != 0;
		if (entry->pin && next <= input->native_count)
			next = holder_of(input, chain, entry->pin, next) + 1;
	}
	if (next > input->native_count && is_whole(input))
		return false;
	if (chain->method == MERGE_BY_ADDRESS || !frames || (chain->may_be_nested && running))
		return true;
	for (size_t i = 0; chain->method == MERGE_BY_EVAL_COUNT && i < input->native_count; i++)
		activations += is_eval(input, chain, i);
	/* The innermost activation may be starting or ending. Its frame is then idle, or not in the chain. */
	return activations <= frames + !chain->entries[0].idle;
}

static int by_activation(const void *a, const void *b)
{
	const struct placed_frame *left = a;
	const struct placed_frame *right = b;

	return left->activation != right->activation ? COMPARE(left->activation, right->activation)
	                                             : COMPARE(left->order, right->order);
}

/* The innermost frame of a switch between greenlets, or the number of frames. */
static size_t find_switch(const struct merger *merger, const struct merge_input *input)
{
	for (size_t i = 0; i < input->native_count && input->native[i].role != MERGE_EVAL; i++)
		if (input->native[i].role == MERGE_GREENLET_SWITCH ||
		    (input->native[i].role == MERGE_GREENLET_UNNAMED && merger->placed.len))
			return i;
	return input->native_count;
}

/* The frame that started this greenlet, or the number of frames. */
static size_t find_start(const struct merger *merger, const struct merge_input *input)
{
	size_t i = merger->placed.len ? vec_last(&merger->placed).activation : 0;

	if (!merger->placed.len && (!input->chain_count || input->chains[0].cut))
		return input->native_count;
	while (i < input->native_count && input->native[i].role != MERGE_GREENLET_START &&
	       input->native[i].role != MERGE_GREENLET_UNNAMED)
		i++;
	return i;
}

/*
 * Greenlets share one C stack. Above a greenlet's start lies whatever another one left there, and during a
 * switch the Python frames may be one greenlet's and the native frames another's.
 */
static void trim_to_greenlet(struct merger *merger, struct merge_input *input)
{
	size_t last = find_switch(merger, input);
	bool switching = last < input->native_count;

	if (!switching)
		last = find_start(merger, input);
	if (last == input->native_count)
		return;
	input->native_count = last + 1;
	input->native_cut = switching ? input->greenlet_switch : input->greenlet_root;
	for (size_t i = 0; switching && i < merger->placed.len; i++)
		merger->placed.items[i].activation = (u32)input->native_count;
}

static void push_if_any(id_vec *frames, u32 frame)
{
	if (frame)
		vec_push(frames, frame);
}

static void interleave(struct merger *merger, const struct merge_input *input)
{
	size_t placed = 0;
	bool in_collector = false;
	bool in_boundary = false;

	for (size_t i = 0; i <= input->native_count; i++) {
		const struct merge_native *native = i < input->native_count ? &input->native[i] : NULL;
		bool runs_python =
		        placed < merger->placed.len && merger->placed.items[placed].activation == i;

		/* The marker goes just under the code that set the collection off, above the interpreter's
		 * own. */
		if (in_collector && (!native || runs_python || !native->interpreter)) {
			vec_push(&merger->frames, input->gc);
			in_collector = false;
		}
		push_if_any(&merger->frames, native ? native->gap : input->native_cut);
		if (runs_python)
			vec_push(&merger->starts,
			         (struct activation_start){(u32)i, (u32)placed, (u32)merger->frames.len});
		while (placed < merger->placed.len && merger->placed.items[placed].activation == i)
			vec_push(&merger->frames, merger->placed.items[placed++].frame);
		if (!native)
			break;
		in_boundary = runs_python || (in_boundary && native->role == MERGE_EVAL_WRAPPER);
		in_collector |= native->role == MERGE_COLLECTOR;
		if (!in_boundary)
			vec_push(&merger->frames, native->frame);
	}
}

void merge_stacks(struct merger *merger, const struct merge_input *input)
{
	merger->placed.len = merger->frames.len = merger->starts.len = 0;
	for (const struct merge_chain *chain = input->chains; chain < input->chains + input->chain_count;
	     chain++) {
		if (chain->method == MERGE_BY_ADDRESS)
			place_by_address(merger, input, chain);
		else
			place_by_count(merger, input, chain);
	}
	if (input->chain_count > 1)
		vec_sort(&merger->placed, by_activation);
	struct merge_input shown = *input;

	if (input->greenlet_root)
		trim_to_greenlet(merger, &shown);
	interleave(merger, &shown);
	for (size_t i = 0; i < input->chain_count; i++)
		push_if_any(&merger->frames, input->chains[i].cut);
}
