#include "binary/prologue.h"

#include "binary/stack_effect.h"

#define MAX_CODE (2U << 20)
#define MAX_FRAME (1 << 24)
#define FUNCTION_ALIGNMENT 16
#define MAX_PADDING 64
#define UNKNOWN 0

static const u8 saved_registers[ARCH_SAVED_COUNT] = ARCH_SAVED;

/* The frame before some instruction. */
struct state {
	s32 depth;      /* The CFA less SP, or UNKNOWN. */
	s32 copy_depth; /* The same for the register that holds a copy of SP, or UNKNOWN if none does. */
	s16 saved[ARCH_SAVED_COUNT];
	u8 copy;
	u8 size; /* Of the instruction. */
	bool is_start;
};

struct visit {
	u32 at;
	struct state state;
};

struct tracer {
	struct decoder decoder;
	u64 base;
	byte_vec code;
	u32 *positions; /* For each byte: 0, or one more than the position in `visits` of the instruction
	                   there. */
	VEC(struct visit) visits;
	VEC(struct visit) pending;
	u32 *budget;
	/* Of the function at hand. */
	size_t first_visit;
	bool has_return;
	bool has_call;
	bool has_odd_call; /* One with a stack that is not aligned as the ABI asks. */
};

static bool decode(struct tracer *t, u64 at, struct stack_effect *effect)
{
	if (!*t->budget || at >= t->code.len)
		return false;
	--*t->budget;
	return stack_effect_of(&t->decoder, t->code.items + at, t->code.len - at, t->base + at, effect);
}

/* NULL unless the register is one that a function must preserve. */
static s16 *slot_of(struct state *state, u8 number)
{
	const u8 *found = memchr(saved_registers, number, sizeof(saved_registers));

	return found ? &state->saved[found - saved_registers] : NULL;
}

static void save(struct state *state, u8 number, s64 depth)
{
	s16 *slot = slot_of(state, number);

	if (slot && *slot == SAVED_SAME && state->depth && depth > 8 && depth < INT16_MAX)
		*slot = (s16)-depth;
}

static void overwrite(struct state *state, u8 number)
{
	s16 *slot = slot_of(state, number);

	if (number == ARCH_SP)
		state->depth = UNKNOWN;
	if (number == state->copy)
		state->copy_depth = UNKNOWN;
	if (slot && *slot == SAVED_SAME)
		*slot = SAVED_LOST;
}

/* Returns false if SP would pass the return address. */
static bool set_depth(struct state *state, s64 from, s64 change)
{
	state->depth = from ? (s32)(from + change) : UNKNOWN;
	/* What lies below SP has been restored, unless the red zone is in use, which a release never means.
	 */
	for (int i = 0; i < ARCH_SAVED_COUNT && state->depth && change <= 0; i++)
		if (state->saved[i] < -state->depth)
			state->saved[i] = SAVED_SAME;
	return !from || (from + change >= 8 && from + change < MAX_FRAME);
}

static bool move(struct state *state, const struct stack_effect *effect)
{
	s32 from = effect->source == ARCH_SP       ? state->depth
	           : effect->source == state->copy ? state->copy_depth
	                                           : UNKNOWN;

	if (effect->target == ARCH_SP)
		return set_depth(state, from, -effect->amount);
	overwrite(state, effect->target);
	/* Only a copy in a register that calls preserve is of use, and the first one is the frame's own. */
	if (effect->source == ARCH_SP && from && !effect->amount && !state->copy_depth &&
	    slot_of(state, effect->target)) {
		state->copy = effect->target;
		state->copy_depth = from;
	}
	return true;
}

/* Returns false if the function cannot be what we take it for. */
static bool apply(struct state *state, const struct stack_effect *effect)
{
	switch (effect->action) {
	case STACK_PUSH:
		save(state, effect->source, state->depth + 8LL);
		return set_depth(state, state->depth, 8);
	case STACK_POP:
		overwrite(state, effect->target);
		return set_depth(state, state->depth, -8);
	case STACK_LEAVE:
		if (state->copy != ARCH_FP || !set_depth(state, state->copy_depth, -8))
			return false;
		state->copy_depth = UNKNOWN;
		return true;
	case STACK_MOVE:
		return move(state, effect);
	case STACK_STORE:
		save(state, effect->source, state->depth - effect->amount);
		return true;
	case STACK_RETURN:
		return state->depth == 8;
	default:
		for (u8 number = 0; effect->clobbered >> number; number++)
			if (effect->clobbered >> number & 1)
				overwrite(state, number);
		return effect->action != STACK_BEYOND_US;
	}
}

static bool has_copy_of(const struct state *a, const struct state *b)
{
	return a->copy_depth && a->copy_depth == b->copy_depth && a->copy == b->copy;
}

/* Where SP differs, as it does in a loop that probes the stack, the rule must count from the copy. */
static bool agrees(struct tracer *t, struct visit *known, const struct state *state)
{
	bool loses_depth = known->state.depth && known->state.depth != state->depth;
	bool loses_copy = known->state.copy_depth && !has_copy_of(&known->state, state);

	if (!loses_depth && !loses_copy)
		return true;
	if (known < t->visits.items + t->first_visit)
		return false;
	known->state.depth = loses_depth ? UNKNOWN : known->state.depth;
	known->state.copy_depth = loses_copy ? UNKNOWN : known->state.copy_depth;
	/* It is followed again with what is left. */
	known->state.size = 0;
	return known->state.depth || known->state.copy_depth;
}

static bool looks_like_start(const struct tracer *t, u64 at)
{
	return at < t->code.len && instruction_opens_frame(t->code.items + at, t->code.len - at);
}

/* Whether padding leads from here to the start of a function. If a call comes before it, that never returns.
 */
static bool pads_to_start(struct tracer *t, u64 from)
{
	struct stack_effect effect;
	u64 at = from;

	while ((t->base + at) % FUNCTION_ALIGNMENT && decode(t, at, &effect) &&
	       effect.action == STACK_PADDING)
		at += effect.size;
	return at > from && (t->base + at) % FUNCTION_ALIGNMENT == 0 && looks_like_start(t, at);
}

/* Follows one path until it ends or meets a known one. With `ends_at_calls`, some calls are taken not to
 * return. */
static bool follow(struct tracer *t, struct visit next, bool ends_at_calls)
{
	for (struct stack_effect effect; next.at < t->code.len; next.at += effect.size) {
		u32 position = t->positions[next.at];

		if (position && !agrees(t, &t->visits.items[position - 1], &next.state))
			return false;
		if (position && t->visits.items[position - 1].state.size) {
			t->has_return |= position <= t->first_visit;
			return true;
		}
		if (!position) {
			vec_push(&t->visits, next);
			position = t->positions[next.at] = (u32)t->visits.len;
		}
		next.state = t->visits.items[position - 1].state;
		next.state.is_start = false;
		if (!decode(t, next.at, &effect) || !apply(&next.state, &effect) ||
		    !(next.state.depth || next.state.copy_depth))
			return false;
		t->visits.items[position - 1].state.size = effect.size;
		t->has_return |= effect.action == STACK_RETURN;
		t->has_call |= effect.action == STACK_CALL;
		t->has_odd_call |= effect.action == STACK_CALL && next.state.depth % 16;
		if ((effect.action == STACK_JUMP || effect.action == STACK_BRANCH) &&
		    (u64)effect.amount - t->base < t->code.len)
			vec_push(&t->pending,
			         (struct visit){(u32)((u64)effect.amount - t->base), next.state});
		if (effect.action == STACK_JUMP || effect.action == STACK_RETURN ||
		    effect.action == STACK_TRAP ||
		    (effect.action == STACK_CALL && pads_to_start(t, next.at + effect.size)))
			break;

		struct stack_effect after;

		if (effect.action == STACK_CALL && ends_at_calls &&
		    (looks_like_start(t, next.at + effect.size) ||
		     !decode(t, next.at + effect.size, &after) || after.action == STACK_PADDING))
			break;
	}
	return true;
}

/*
 * A guess at a function's start may be a block in the middle of one. If its function has a frame, the block
 * either returns with the stack out of balance, or makes its calls with the stack out of line.
 */
static bool trace_function(struct tracer *t, u32 start, bool ends_at_calls)
{
	bool is_sound = true;

	t->first_visit = t->visits.len;
	t->has_return = t->has_call = t->has_odd_call = false;
	t->pending.len = 0;
	vec_push(&t->pending, (struct visit){start, {.depth = 8, .is_start = true}});
	while (is_sound && t->pending.len) {
		t->pending.len--;
		is_sound = follow(t, t->pending.items[t->pending.len], ends_at_calls);
	}
	if (is_sound && (t->has_return ? !(ends_at_calls && t->has_odd_call)
	                               : t->has_call && !t->has_odd_call && looks_like_start(t, start)))
		return true;
	for (; t->visits.len > t->first_visit; t->visits.len--)
		t->positions[vec_last(&t->visits).at] = 0;
	return false;
}

/* Goes through the code in order, and tries a function wherever the code before cannot run on into it. */
static void trace_all(struct tracer *t, u64 wanted, bool is_in_step)
{
	bool may_start = is_in_step;

	for (u32 at = 0; at < MIN(wanted, t->code.len) && *t->budget;) {
		struct stack_effect effect = {0};

		if (t->positions[at]) {
			at += t->visits.items[t->positions[at] - 1].state.size;
			may_start = is_in_step = true;
		} else if (!is_in_step) {
			u8 before = at ? t->code.items[at - 1] : 0xff;
			/* A return, or the last byte of padding. */
			bool follows_end = before == 0xc3 || before == 0xcc || before == 0x90 || !before;

			if ((t->base + at) % FUNCTION_ALIGNMENT || !follows_end || !looks_like_start(t, at) ||
			    !trace_function(t, at, false))
				at++;
		} else if (!decode(t, at, &effect)) {
			is_in_step = false;
		} else if (effect.action == STACK_PADDING) {
			at += effect.size;
		} else if (!may_start || !(trace_function(t, at, false) || trace_function(t, at, true))) {
			at += effect.size;
			may_start = effect.action == STACK_JUMP || effect.action == STACK_RETURN ||
			            effect.action == STACK_TRAP;
		}
	}
}

static struct unwind_rule rule_of(const struct state *state)
{
	struct unwind_rule rule = {.kind = RULE_FRAME,
	                           .cfa_register = state->depth ? ARCH_SP : state->copy,
	                           .cfa_offset = state->depth ? state->depth : state->copy_depth,
	                           .ra_register = RA_ON_STACK,
	                           .ra_offset = -8};

	memcpy(rule.saved, state->saved, sizeof(rule.saved));
	return rule;
}

static const struct state *state_at(const struct tracer *t, u64 at)
{
	return at < t->code.len && t->positions[at] ? &t->visits.items[t->positions[at] - 1].state : NULL;
}

/* The end of the instructions that follow one another from `at`, with no more than padding between them. */
static u32 end_of_stretch(const struct tracer *t, u32 at)
{
	u32 end = at;

	for (u32 start = at; at < end + MAX_PADDING; at++) {
		const struct state *state = state_at(t, at);

		if (state && state->is_start && at != start)
			break;
		if (state)
			end = MAX(end, at + state->size);
	}
	return end;
}

static void report(const struct tracer *t, const struct cfi_visitor *visitor)
{
	for (u32 at = 0; at < t->code.len;) {
		u32 end = state_at(t, at) ? end_of_stretch(t, at) : at;
		struct unwind_rule last = {0};

		if (at == end) {
			at++;
			continue;
		}
		visitor->function(visitor->context, t->base + at, t->base + end, false);
		while (at < end) {
			const struct state *state = state_at(t, at);
			struct unwind_rule rule =
			        state ? rule_of(state) : (struct unwind_rule){.kind = RULE_NONE};

			if (memcmp(&rule, &last, sizeof(rule)) != 0 &&
			    !visitor->row(visitor->context, t->base + at, &rule))
				return;
			last = rule;
			at += state ? state->size : 1;
		}
		if (!visitor->row(visitor->context, t->base + end, &(struct unwind_rule){.kind = RULE_NONE}))
			return;
	}
}

void prologue_infer(const struct image *image, struct prologue_search search, u32 *budget,
                    const struct cfi_visitor *visitor)
{
	struct tracer t = {.base = search.code.start, .budget = budget};
	u64 size = MIN(search.code.end - search.code.start, MAX_CODE);

	vec_reserve(&t.code, size);
	t.code.len = image_read_at(image, t.base, t.code.items, size);
	t.positions = mem_alloc(t.code.len + 1, sizeof(*t.positions));
	decoder_open(&t.decoder, image);
	trace_all(&t, search.wanted_end - t.base, search.starts_function);
	report(&t, visitor);
	decoder_close(&t.decoder);
	free(t.positions);
	vec_free(&t.code);
	vec_free(&t.visits);
	vec_free(&t.pending);
}
