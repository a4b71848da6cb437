#include "tables/mine.h"

/* A call is named only if it has this much of a row's time, in percent. */
#define LEAST_CALL 30

struct call_key {
	u32 frame;
	u32 call;
};

struct package_sum {
	struct package_row row;
	u32 counted; /* The last stack that went into its total. */
};

struct builder {
	const struct stats *stats;
	struct profile *profile;
	struct hashmap functions, lines; /* From a frame to its struct mine_row. */
	struct hashmap function_calls, line_calls;
	struct hashmap packages; /* By name and origin. */
	id_vec package_of;       /* By a file's string id. */
};

static struct package_sum *package_of(struct builder *b, u32 id)
{
	const struct profile_frame *frame = &b->profile->frames.items[id];
	enum origin origin = origin_of(frame);
	u32 name = frame->name;

	if (origin == ORIGIN_MINE) {
		name = 0;
	} else if (origin) {
		vec_cover(&b->package_of, frame->file);
		if (!b->package_of.items[frame->file]) {
			SCOPED(mem_release)
			char *package = origin_package(profile_string(b->profile, frame->file));

			b->package_of.items[frame->file] = profile_add_string(b->profile, package);
		}
		name = b->package_of.items[frame->file];
	}

	struct package_sum *sum = hashmap_put(&b->packages, (u32[]){name, origin});

	sum->row.name = name;
	sum->row.origin = origin;
	return sum;
}

static void add_to_package(struct builder *b, u32 frame, u32 serial, u64 value)
{
	struct package_sum *sum = package_of(b, frame);

	sum->row.total += sum->counted == serial ? 0 : value;
	sum->counted = serial;
}

static void charge(struct mine_row *row, const struct stats_stack *stack)
{
	row->value += stack->total->value;
	row->waiting += cost_is_waiting(stack->cost) ? stack->total->value : 0;
	row->runnable += stack->cost == COST_RUNNABLE ? stack->total->value : 0;
}

static void add_stack(struct builder *b, struct mine *mine, const struct stats_stack *stack,
                      const id_vec *frames)
{
	const u32 *function_of = b->stats->function_of.items;
	struct blame blame = blame_frames(b->profile, frames, STATE_RUNNING);
	struct blame_mine own = blame_mine(b->profile, frames->items, frames->len);
	u32 python = blame.python ? blame.python : profile_add_marker(b->profile, MARKER_NO_PYTHON, NULL);
	u32 serial = (u32)(stack - b->stats->stacks.items) + 1;

	vec_for(frame, frames)
		if (b->profile->frames.items[*frame].kind == FRAME_PYTHON)
			add_to_package(b, *frame, serial, stack->total->value);
	add_to_package(b, python, serial, stack->total->value);

	struct package_row *package = &package_of(b, python)->row;

	package->self += stack->total->value;
	package->waiting += cost_is_waiting(stack->cost) ? stack->total->value : 0;
	package->runnable += stack->cost == COST_RUNNABLE ? stack->total->value : 0;
	if (!own.line) {
		charge(&mine->outside, stack);
		return;
	}
	charge(hashmap_put(&b->lines, &own.line), stack);
	charge(hashmap_put(&b->functions, &function_of[own.line]), stack);
	if (!own.call)
		return;
	*(u64 *)hashmap_put(&b->line_calls, &(struct call_key){own.line, function_of[own.call]}) +=
	        stack->total->value;
	*(u64 *)hashmap_put(&b->function_calls,
	                    &(struct call_key){function_of[own.line], function_of[own.call]}) +=
	        stack->total->value;
}

static int by_value(const void *left, const void *right)
{
	const struct mine_row *a = left;
	const struct mine_row *b = right;

	return a->value != b->value ? COMPARE(b->value, a->value) : mine_by_total(a, b);
}

int mine_by_total(const void *left, const void *right)
{
	const struct mine_row *a = left;
	const struct mine_row *b = right;

	return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->frame, b->frame);
}

static int by_self(const void *left, const void *right)
{
	const struct package_row *a = left;
	const struct package_row *b = right;

	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->name, b->name);
}

/* A row for each of `all` that is mine, even if nothing is charged to it. */
static void list_rows(const struct builder *b, const stats_rows *all, struct hashmap *sums,
                      const struct hashmap *calls, mine_rows *rows)
{
	hashmap_for(u64, value, calls) {
		const struct call_key *key = hashmap_key(calls, value);
		struct mine_row *row = hashmap_put(sums, &key->frame);

		if (percent_of(*value, row->value) >= LEAST_CALL &&
		    (*value > row->in_call || (*value == row->in_call && key->call < row->call))) {
			row->in_call = *value;
			row->call = key->call;
		}
	}
	vec_for(from, all) {
		if (!origin_is_mine(b->profile, from->frame))
			continue;

		struct mine_row *row = hashmap_put(sums, &from->frame);

		row->frame = from->frame;
		row->function = from->function;
		row->hot_line = row->hot_line ? row->hot_line : from->hot_line;
		row->total = from->total;
		vec_push(rows, *row);
	}
	vec_sort(rows, by_value);
}

void mine_init(struct mine *mine, const struct stats *stats)
{
	struct builder b = {
	        .stats = stats,
	        .profile = stats->reading->profile,
	        .functions = HASHMAP(u32, struct mine_row),
	        .lines = HASHMAP(u32, struct mine_row),
	        .function_calls = HASHMAP(struct call_key, u64),
	        .line_calls = HASHMAP(struct call_key, u64),
	        .packages = HASHMAP(u32[2], struct package_sum),
	};
	id_vec frames = {0};

	*mine = (struct mine){0};
	vec_for(stack, &stats->stacks) {
		profile_unfold(b.profile, stack->stack, &frames);
		add_stack(&b, mine, stack, &frames);
	}
	list_rows(&b, &stats->lines, &b.lines, &b.line_calls, &mine->lines);
	vec_for(line, &mine->lines) {
		struct mine_row *function = hashmap_put(&b.functions, &line->function);

		function->hot_line = function->hot_line ? function->hot_line : line->frame;
	}
	list_rows(&b, &stats->functions, &b.functions, &b.function_calls, &mine->functions);
	hashmap_for(struct package_sum, sum, &b.packages)
		vec_push(&mine->packages, sum->row);
	vec_sort(&mine->packages, by_self);
	vec_free(&frames);
	vec_free(&b.package_of);
	hashmap_free(&b.functions);
	hashmap_free(&b.lines);
	hashmap_free(&b.function_calls);
	hashmap_free(&b.line_calls);
	hashmap_free(&b.packages);
}

void mine_free(struct mine *mine)
{
	vec_free(&mine->functions);
	vec_free(&mine->lines);
	vec_free(&mine->packages);
}

struct mine_row mine_at_hot_line(const struct mine *mine, struct mine_row function)
{
	vec_for(line, &mine->lines) {
		if (line->frame == function.hot_line) {
			function.call = line->call;
			break;
		}
	}
	return function;
}
