#include "sampler/looks.h"

#include "known/handler.h"
#include "python/contexts.h"
#include "requests/claims.h"

/* A wait is rounded up to the next millisecond. */
#define POLL_GAP (NS_PER_MS / 2)
/* Longer than BPF leaves between two wake-ups. */
#define KEEP_POLLING (12 * NS_PER_MS)
#define LONGEST_TURN (5 * NS_PER_MS)
/* About what a round of the sampler takes, when only we have asked for it. */
#define COST_OF_WAKING (40 * NS_PER_US)
/* A request that has no value after so many looks may never get one, so others come first. */
#define FIRST_LOOKS 2
#define MOST_GREENLETS 4096
/* The looks take this share of a core for each sample a second that the user has asked for, within bounds. */
#define PARTS_AT_ONE_HZ 1000
#define FEWEST_PARTS 8
#define MOST_PARTS 60

struct round {
	struct server *server;
	struct task_watch *watch;
	bool has_listed;
};

void looks_init(struct looks *l, struct ledger *ledger, struct tasks *tasks,
                const struct sampler_options *options)
{
	u32 parts = MIN(MAX(PARTS_AT_ONE_HZ / options->hz, FEWEST_PARTS), MOST_PARTS);

	*l = (struct looks){ledger,
	                    tasks,
	                    {.options = ledger->options},
	                    {parts << 2 * sampler_thrift(options), .burst = 20 * NS_PER_MS},
	                    HASHMAP(u64[2], u64),
	                    .due = UINT64_MAX};
}

void looks_free(struct looks *l)
{
	values_free(&l->values);
	hashmap_free(&l->greenlets);
	vec_free(&l->chain.links);
	vec_free(&l->again.links);
}

/* Where one reading of a request's frames comes from. */
struct source {
	enum stack_owner owner;
	u64 address; /* Of a task, or of a greenlet's state. */
	struct python_chain thread;
	u32 tid;
};

/* Returns false unless the frames are whole, and the request's. */
static bool read_source(struct looks *l, const struct source *source, u32 id, struct chain_copy *chain)
{
	struct suspended *reader = &l->tasks->reader;

	if (source->owner == OWNER_THREAD) {
		user_walk_python(reader->walker, &source->thread, true, chain);
	} else {
		l->last_found = suspended_read_once(reader, source->owner, source->address);
		if (l->last_found <= SUSPENSION_RUNNING)
			return false;

		struct chain_copy spare = *chain;

		*chain = reader->chain;
		reader->chain = spare;
	}
	return !chain->end && claims_of_chain(l->ledger, reader->target, chain, source->tid) == id;
}

static u64 context_of(const struct suspended *reader, const struct source *source)
{
	/* A task's context follows its coroutine and its name. */
	if (source->owner == OWNER_TASK)
		return py_field(&reader->py, source->address, runtime_layout(reader->runtime).task_coro + 16);
	return context_in(&reader->py,
	                  source->owner == OWNER_THREAD ? source->thread.tstate : source->address);
}

/* A frame that has returned meanwhile may have held anything. */
static bool keeps_frames(const struct looks *l)
{
	const struct request_options *options = l->ledger->options;
	const struct suspended *reader = &l->tasks->reader;

	vec_for(link, &l->chain.links) {
		bool matters = false;
		bool stays = false;

		for (size_t i = 0; i < options->split_count; i++)
			matters |= *options->splits[i].function &&
			           code_is_called(suspended_code(reader, link), options->splits[i].function);
		for (size_t i = 0; matters && i < l->again.links.len; i++)
			stays |= l->again.links.items[i].frame == link->frame &&
			         l->again.links.items[i].entry.python.value == link->entry.python.value;
		if (matters && !stays)
			return false;
	}
	return true;
}

static u32 resolve_part(struct suspended *reader, const struct chain_copy *chain, size_t from, size_t to)
{
	if (from >= to)
		return 0;

	struct chain_copy part = {.links = {chain->links.items + from, to - from, 0}};

	return resolve_chain(reader->resolver, reader->target, reader->runtime, &part, 0).stack;
}

/* Returns whether it has read the request's frames there. */
static bool look(struct looks *l, const struct round *round, const struct source *source, u32 id)
{
	struct suspended *reader = &l->tasks->reader;
	size_t own = 0;

	if (!read_source(l, source, id, &l->chain))
		return false;
	while (own < l->chain.links.len && l->chain.links.items[own].entry.python.kind != PY_ASKERS)
		own++;

	struct claimed_stack stacks = {.asker = resolve_part(reader, &l->chain, own + 1, l->chain.links.len),
	                               .stack = resolve_part(reader, &l->chain, 0, own)};
	bool is_chosen = *l->ledger->options->functions;
	struct finding finding =
	        is_chosen ? (struct finding){0} : claims_name(l->ledger, round->server, stacks);

	u32 hidden = finding.rank < HANDLER_ROUTED && !is_chosen
	                     ? values_hidden_handler(reader, round->server, &l->chain)
	                     : 0;

	if (hidden) {
		finding = (struct finding){.endpoint = hidden, .rank = HANDLER_ROUTED};
		round->server->has_routes = true;
	}
	if (request_options_read_values(l->ledger->options)) {
		/* Until its handler runs, a thread's context may be as the last request has left it. */
		bool is_own = finding.rank || is_chosen || source->owner == OWNER_TASK;
		u64 context = is_own ? context_of(reader, source) : 0;
		u64 variables = context_variables(&reader->py, context);

		values_read(&l->values, reader, &l->chain, context, source->owner == OWNER_TASK, &finding);
		remote_refresh(&reader->memory);
		if (!read_source(l, source, id, &l->again) || !keeps_frames(l) ||
		    context_variables(&reader->py, context) != variables)
			return true;
	}

	struct work *work = hashmap_put(&l->ledger->works, &id);

	work->looked_at = finding.read_at = tracker_clock(l->ledger->tracker);
	work->looks += (finding.rank || is_chosen) && work->looks < FIRST_LOOKS;
	work->has_values |= values_are_whole(&l->values, &finding) && !finding.inherited;
	work->awaits_change = finding.inherited != 0;
	work_note(work, finding);
	return true;
}

static void list_greenlets(struct looks *l, struct round *round)
{
	struct suspended *reader = &l->tasks->reader;

	round->has_listed = true;
	if (l->greenlets.len > MOST_GREENLETS)
		hashmap_free(&l->greenlets);
	tasks_list_greenlets(l->tasks, round->watch);
	for (size_t i = 0; i < MIN(l->tasks->listed.len, MOST_GREENLETS); i++)
		if (suspended_read_once(reader, OWNER_GREENLET, l->tasks->listed.items[i]) >
		    SUSPENSION_RUNNING)
			*(u64 *)hashmap_put(&l->greenlets, (u64[]){reader->target->serial,
			                                           vec_last(&reader->chain.links).frame}) =
			        l->tasks->listed.items[i];
}

static bool look_at_greenlet(struct looks *l, const struct round *round, const struct work *turn)
{
	const u64 *state = hashmap_find(&l->greenlets, (u64[]){turn->serial, turn->place});

	return state && look(l, round, &(struct source){OWNER_GREENLET, .address = *state}, turn->id);
}

static void look_at_work(struct looks *l, struct round *round, struct work *work)
{
	struct source thread = {
	        .thread = owners_last_chain(l->ledger->owners, round->server->target, work->tid),
	        .tid = work->tid};

	u32 id = work->whole ? work->whole : work->id;

	/* On a busy server most tasks have ended by now, and reading the thread would cost far more. */
	if (work_is_task(work) ? look(l, round, &(struct source){OWNER_TASK, .address = work->place}, id) ||
	                                 l->last_found == SUSPENSION_NONE
	                       : work->place && look_at_greenlet(l, round, work))
		return;
	if (look(l, round, &thread, id) || work->kind != WORK_TURN || !work->place || round->has_listed)
		return;
	list_greenlets(l, round);
	look_at_greenlet(l, round, work);
}

static bool needs_looks(const struct looks *l, struct work *work)
{
	const struct work *whole = ledger_whole(l->ledger, work);
	const struct server *server = whole ? hashmap_find(&l->ledger->servers, &whole->serial) : NULL;

	return server && !work->ended && !work->is_closed &&
	       (whole->rank < (server->has_routes ? HANDLER_ROUTED : HANDLER_OUTERMOST) ||
	        (request_options_read_values(l->ledger->options) && !whole->has_values));
}

static struct work *listed_work(const struct ledger *ledger, const void *id)
{
	return hashmap_find(&ledger->works, id);
}

static int by_process(const void *a, const void *b, void *ledger)
{
	const struct work *left = listed_work(ledger, a);
	const struct work *right = listed_work(ledger, b);

	return left->serial != right->serial ? COMPARE(left->serial, right->serial)
	                                     : COMPARE(left->next_look, right->next_look);
}

static void keep_needy(struct looks *l)
{
	id_vec *ids = &l->ledger->to_look_at;
	size_t kept = 0;

	vec_for(id, ids)
		if (needs_looks(l, ledger_work(l->ledger, *id)))
			ids->items[kept++] = *id;
	ids->len = kept;
}

static void look_at_due(struct looks *l, u64 now)
{
	id_vec *ids = &l->ledger->to_look_at;
	struct round round = {0};
	bool is_pressed = budget_free_at(&l->budget) + l->budget.burst * l->budget.parts / 2 > now;

	if (ids->len)
		qsort_r(ids->items, ids->len, sizeof(*ids->items), by_process, l->ledger);
	vec_for(id, ids) {
		struct work *work = listed_work(l->ledger, id);

		if (work->next_look > now || tracker_clock(l->ledger->tracker) > now + LONGEST_TURN)
			continue;
		if (work->looks == FIRST_LOOKS && is_pressed && !work->awaits_change) {
			work->next_look = now + POLL_GAP + (now - MIN(work->began, now));
			continue;
		}
		if (!round.server || round.server->target->serial != work->serial) {
			if (round.watch)
				tasks_close(l->tasks);
			round = (struct round){.server = hashmap_put(&l->ledger->servers, &work->serial)};
			round.watch = tasks_open(l->tasks, round.server->target);
		}
		if (round.watch && needs_looks(l, work))
			look_at_work(l, &round, work);

		/* An inherited value counts only if it is read after the first third, so the age must never
		 * treble. */
		u64 thirds = !work->awaits_change ? 1 : is_pressed ? 4 : 2;

		work->next_look = now + POLL_GAP + (now - MIN(work->began, now)) * thirds / 3;
	}
	if (round.watch)
		tasks_close(l->tasks);
}

void looks_step(struct looks *l)
{
	struct ledger *ledger = l->ledger;

	if (!ledger->options || (!ledger->to_look_at.len && l->due == UINT64_MAX))
		return;

	u64 now = tracker_clock(ledger->tracker);
	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID) - (now >= l->due ? COST_OF_WAKING : 0);

	keep_needy(l);
	if (budget_free_at(&l->budget) <= now)
		look_at_due(l, now);
	budget_spend(&l->budget, now, now + clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	l->due = now < ledger->last_news + KEEP_POLLING ? now : UINT64_MAX;
	vec_for(id, &ledger->to_look_at)
		l->due = MIN(l->due, listed_work(ledger, id)->next_look);
	l->due = MAX(MAX(l->due, now + POLL_GAP), budget_free_at(&l->budget));
}
