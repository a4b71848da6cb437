#include "tables/stats.h"

/* Rows while they are being added up. */
struct tally {
	stats_rows *rows;
	id_vec positions; /* By frame id, plus one. */
	id_vec counted;   /* By frame id: the last stack that went into its total. */
};

struct ownership {
	u32 frame;
	u32 owner;
};

static void tally_free(struct tally *tally)
{
	vec_free(&tally->positions);
	vec_free(&tally->counted);
}

static struct stats_row *row_of(struct tally *tally, u32 frame)
{
	vec_cover(&tally->positions, frame);
	if (!tally->positions.items[frame]) {
		vec_push(tally->rows, (struct stats_row){.frame = frame, .function = frame});
		tally->positions.items[frame] = (u32)tally->rows->len;
	}
	return &tally->rows->items[tally->positions.items[frame] - 1];
}

static void add_total(struct tally *tally, u32 frame, u32 serial, u64 value)
{
	vec_cover(&tally->counted, frame);
	if (tally->counted.items[frame] != serial)
		row_of(tally, frame)->total += value;
	tally->counted.items[frame] = serial;
}

static void add_self(struct tally *tally, u32 frame, enum cost cost, u64 value)
{
	struct stats_row *row = row_of(tally, frame);

	row->self += value;
	row->costs[cost] += value;
}

static u32 function_of(struct stats *stats, u32 line)
{
	vec_cover(&stats->function_of, line);
	if (!stats->function_of.items[line])
		stats->function_of.items[line] = view_function(stats->reading->profile, line);
	return stats->function_of.items[line];
}

struct builder {
	struct stats *stats;
	struct view view;
	struct tally functions;
	struct tally lines;
	struct hashmap ownerships;
	id_vec frames;
	u32 no_python;
};

static void charge(struct builder *b, u32 line, u32 owner, enum cost cost, u64 value)
{
	u32 function = function_of(b->stats, line);

	add_self(&b->lines, line, cost, value);
	add_self(&b->functions, function, cost, value);
	if (!owner)
		return;
	*(u64 *)hashmap_put(&b->ownerships, &(struct ownership){function, owner}) += value;
	if (line != function)
		*(u64 *)hashmap_put(&b->ownerships, &(struct ownership){line, owner}) += value;
}

static void add_stack(struct builder *b, const struct read_total *total)
{
	struct stats *stats = b->stats;
	struct profile *profile = stats->reading->profile;
	u64 value = total->value;
	bool is_holder = stats_of_holders(stats->reading, stats->options.side);
	u32 charged = is_holder ? total->related : total->stack;
	u32 shown = view_stack(&b->view, total->thread, charged);

	profile_unfold(profile, charged, &b->frames);

	enum cost cost = blame_cost(profile, &b->frames, total->state, is_holder);

	profile_unfold(profile, shown, &b->frames);

	struct blame blame = blame_frames(profile, &b->frames, total->state);

	stats->whole += value;
	stats->costs[cost] += value;
	vec_push(&stats->stacks, (struct stats_stack){total, shown, cost});

	u32 serial = (u32)stats->stacks.len;
	u32 python = blame.python ? blame.python : b->no_python;

	for (size_t i = 0; i <= b->frames.len; i++) {
		u32 line = i < b->frames.len ? b->frames.items[i] : python;

		add_total(&b->lines, line, serial, value);
		add_total(&b->functions, function_of(stats, line), serial, value);
	}
	charge(b, python, 0, cost, value);
	if (blame.leaf)
		charge(b, blame.leaf, function_of(stats, python), cost, value);
}

static void find_owners(struct builder *b, struct tally *tally)
{
	VEC(u64) most = {0};

	hashmap_for(u64, value, &b->ownerships) {
		const struct ownership *key = hashmap_key(&b->ownerships, value);

		if (key->frame >= tally->positions.len || !tally->positions.items[key->frame])
			continue;
		vec_cover(&most, key->frame);
		if (*value > most.items[key->frame]) {
			most.items[key->frame] = *value;
			row_of(tally, key->frame)->owner = key->owner;
		}
	}
	vec_free(&most);
}

static void finish(struct builder *b)
{
	struct stats *stats = b->stats;

	find_owners(b, &b->functions);
	find_owners(b, &b->lines);
	vec_sort(&stats->lines, stats_by_self);
	vec_for(line, &stats->lines) {
		struct stats_row *function = row_of(&b->functions, function_of(stats, line->frame));
		const struct profile_frame *frame = &stats->reading->profile->frames.items[line->frame];

		line->function = function->frame;
		line->hot_line = line->frame;
		line->is_python = frame->kind == FRAME_PYTHON || frame->marker == MARKER_NO_PYTHON;
		function->is_python = line->is_python;
		if (!function->hot_line)
			function->hot_line = line->frame;
	}
	vec_sort(&stats->functions, stats_by_self);
}

void stats_init(struct stats *stats, const struct reading *reading, struct stats_options options)
{
	struct profile *profile = reading->profile;
	struct builder b = {
	        .stats = stats,
	        .functions.rows = &stats->functions,
	        .lines.rows = &stats->lines,
	        .ownerships = HASHMAP(struct ownership, u64),
	        .no_python = profile_add_marker(profile, MARKER_NO_PYTHON, NULL),
	};

	*stats = (struct stats){.reading = reading, .options = options};
	view_init(&b.view, profile, (struct view_options){.frames = options.frames, .granularity = BY_LINE});
	vec_for(total, &reading->totals)
		if (!options.pid ||
		    profile->processes.items[profile->threads.items[total->thread].process].pid ==
		            options.pid)
			add_stack(&b, total);
	finish(&b);
	view_free(&b.view);
	tally_free(&b.functions);
	tally_free(&b.lines);
	hashmap_free(&b.ownerships);
	vec_free(&b.frames);
}

void stats_free(struct stats *stats)
{
	vec_free(&stats->functions);
	vec_free(&stats->lines);
	vec_free(&stats->stacks);
	vec_free(&stats->function_of);
}

int stats_by_self(const void *left, const void *right)
{
	const struct stats_row *a = left;
	const struct stats_row *b = right;

	return a->self != b->self ? COMPARE(b->self, a->self) : stats_by_total(a, b);
}

int stats_by_total(const void *left, const void *right)
{
	const struct stats_row *a = left;
	const struct stats_row *b = right;

	return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->frame, b->frame);
}

bool stats_ascent(const struct stats *stats, u32 stack, u32 function, id_vec *frames)
{
	profile_unfold(stats->reading->profile, stack, frames);

	size_t depth = frames->len;

	for (frames->len = 0; frames->len < depth; frames->len++)
		if (stats->function_of.items[frames->items[frames->len]] == function)
			return true;
	return false;
}

void stats_callers(const struct stats *stats, u32 function, stats_rows *callers)
{
	const struct profile *profile = stats->reading->profile;
	SCOPED(tally_free) struct tally tally = {.rows = callers};
	id_vec frames = {0};

	callers->len = 0;
	vec_for(stack, &stats->stacks)
		if (stats_ascent(stats, stack->stack, function, &frames) && frames.len)
			row_of(&tally, vec_last(&frames))->total += stack->total->value;
	vec_for(row, callers) {
		row->function = stats->function_of.items[row->frame];
		row->hot_line = row->frame;
		row->is_python = profile->frames.items[row->frame].kind == FRAME_PYTHON;
	}
	vec_sort(callers, stats_by_total);
	vec_free(&frames);
}
