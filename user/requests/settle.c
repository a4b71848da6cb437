#include "requests/settle.h"

#include <stdio.h>

#include "known/handler.h"

/* A turn is over once nothing has been written for so long, or for the longer time if its handler went on. */
#define QUIET_TURN (500 * NS_PER_MS)
#define PAUSED_TURN (60 * NS_PER_S)
#define FORGOTTEN_TURN (3600 * NS_PER_S)
#define FIRST_NOTICE NS_PER_S
/* A task that was missing from one list may be in the next. */
#define GRACE (20 * NS_PER_MS)
/* A length that may be wrong by more than one part in so many is an estimate. */
#define EXACT_PARTS 10
/* In the first of so many parts of a request, its handler may not have set its context variables yet. */
#define EARLY_PARTS 3
#define STEPS_AN_OCTAVE 8

struct moment {
	u64 complete_to;
	bool is_last;
};

static u64 length_of(const struct work *work, u64 now)
{
	u64 end = work->ended ? work->ended : now;

	return end - MIN(work->began, end);
}

/* The best name and the latest values, of those that were read while the request lasted. */
static struct finding sum_up(const struct server *server, const struct work *work, u64 now)
{
	struct finding sum = {0};
	u64 set_by = work->began + length_of(work, now) / EARLY_PARTS;

	vec_for(finding, &work->findings) {
		if (work->ended && finding->read_at > work->lasted_until)
			continue;
		/* Beside a framework, other code of the user's is middleware. */
		if (finding->rank > sum.rank && (finding->rank >= HANDLER_ROUTED || !server->has_routes)) {
			sum.endpoint = finding->endpoint;
			sum.rank = finding->rank;
		}
		for (size_t i = 0; i < MAX_SPLITS; i++)
			if (finding->values[i] &&
			    (finding->read_at >= set_by || !(finding->inherited >> i & 1)))
				sum.values[i] = finding->values[i];
		sum.trace = trace_is_known(&finding->trace) ? finding->trace : sum.trace;
	}
	return sum;
}

static u32 add_label(struct profile *profile, u32 rest, const char *key, u32 value)
{
	return profile_add_label(profile,
	                         (struct profile_label){rest, profile_add_string(profile, key), value});
}

static u16 add_stream(struct profile *profile, const char *name, enum stream_unit unit,
                      enum stream_shape shape)
{
	struct profile_stream stream = {.unit = unit, .shape = shape};

	snprintf(stream.name, sizeof(stream.name), "%s", name);
	return profile_add_stream(profile, stream);
}

static void emit(struct ledger *ledger, const struct server *server, u32 tid, struct sample sample)
{
	sample.thread = owners_thread(ledger->owners, server->target, tid, sample.time);
	sample.time += ledger->profile->info.clock_offset;
	ledger->visit(ledger->context, &sample);
}

static void emit_request(struct ledger *ledger, const struct server *server, const struct work *work,
                         struct finding found, enum request_kind kind, u64 now)
{
	struct profile *profile = ledger->profile;
	u64 length = length_of(work, now);
	struct request_facts facts = {.trace = found.trace,
	                              .whole = work->whole,
	                              .kind = kind,
	                              .shares_thread = work_is_task(work) || work->place};
	bool is_quick = length < QUICK_REQUEST && kind < REQUEST_GOES_ON;
	u32 name = found.endpoint ? profile->frames.items[found.endpoint].name
	                          : profile_add_string(profile, is_quick ? ENDPOINT_QUICK : ENDPOINT_UNNAMED);
	u32 labels = kind == REQUEST_PIECE ? 0 : add_label(profile, 0, LABEL_ENDPOINT, name);

	for (int queue = 1; queue < QUEUE_COUNT; queue++) {
		facts.queued += work->queued[queue];
		facts.queue = work->queued[queue] > work->queued[facts.queue] ? (u8)queue : facts.queue;
	}
	for (size_t i = 0; i < ledger->options->split_count && labels; i++)
		if (found.values[i])
			labels =
			        add_label(profile, labels, ledger->options->splits[i].label, found.values[i]);
	emit(ledger, server, work->tid,
	     (struct sample){.time = work->began + length,
	                     .weight = length,
	                     .facts = &facts,
	                     .stack = found.endpoint ? profile_add_stack(profile, 0, found.endpoint) : 0,
	                     .labels = labels,
	                     .waits = kind < REQUEST_GOES_ON,
	                     .request = work->id,
	                     .stream = add_stream(profile, STREAM_REQUESTS, UNIT_TIME, SHAPE_SPANS),
	                     .is_measured = work->doubt <= length / EXACT_PARTS});
	for (size_t i = 0; kind < REQUEST_GOES_ON && i < work->trips.len; i++)
		emit(ledger, server, work->tid,
		     (struct sample){.time = work->began + length,
		                     .weight = work->trips.items[i].count,
		                     .labels = work->trips.items[i].labels,
		                     .request = work->id,
		                     .stream = add_stream(profile, STREAM_TRIPS, UNIT_COUNT, SHAPE_SPANS)});
}

static u32 length_class(u64 length)
{
	u32 octave = 63 - (u32)__builtin_clzll(length | STEPS_AN_OCTAVE);

	return octave * STEPS_AN_OCTAVE + (u32)(length * STEPS_AN_OCTAVE >> octave) % STEPS_AN_OCTAVE;
}

static void remember_name(struct server *server, u64 length, u32 endpoint)
{
	struct recent_names *names = hashmap_put(&server->names, &(u32){length_class(length)});

	names->endpoints[names->count++ % NAMES_A_LENGTH] = endpoint;
}

/* The names of the nearest length take turns. */
static u32 borrow_name(struct server *server, u64 length)
{
	static const int steps[] = {0, -1, 1, -2, 2};

	for (size_t i = 0; i < COUNT(steps); i++) {
		struct recent_names *names =
		        hashmap_find(&server->names, &(u32){length_class(length) + steps[i]});

		if (names)
			return names->endpoints[names->next++ % MIN(names->count, NAMES_A_LENGTH)];
	}
	return 0;
}

/* Whether its stack was read often enough to have shown a handler. */
static bool was_watched(const struct server *server, const struct work *work)
{
	if (work_is_task(work))
		return work->looked_at && !work->hands_on;
	/* It was seen in the user's code but not in a handler, as a response that is streamed is. */
	if (work->rank)
		return true;
	if (work->place || server->hides_handlers)
		return work->looked_at >= work->began + length_of(work, 0) / 3 &&
		       work->looked_at <= work->ended;
	return !work->lacks_walk;
}

static void count_as_quick(struct server *server, const struct work *work)
{
	server->quick++;
	server->quick_time += MIN(length_of(work, 0), QUICK_REQUEST);
}

static bool is_counted_elsewhere(const struct server *server, const struct work *work, struct finding found)
{
	if (work->kind == WORK_TURN)
		return server->has_other_requests;
	return server->has_turns && !found.endpoint && length_of(work, 0) < QUICK_REQUEST;
}

static void settle_request(struct ledger *ledger, struct server *server, const struct work *work)
{
	struct finding found = sum_up(server, work, 0);
	u64 length = length_of(work, 0);
	bool is_void = work->is_tls_own && !found.endpoint;
	bool is_partial = work->is_partial || work->unwatched > length / EXACT_PARTS;
	enum request_kind kind = REQUEST_NAMED;

	if (is_partial && (found.endpoint || work->has_samples)) {
		emit_request(ledger, server, work, found, REQUEST_PARTIAL, 0);
		return;
	}
	if (is_void || is_partial || is_counted_elsewhere(server, work, found)) {
		if (work->kind == WORK_TURN && !is_void)
			count_as_quick(server, work);
		if (work->has_samples)
			emit_request(ledger, server, work, (struct finding){0}, REQUEST_PIECE, 0);
		return;
	}
	if (length < QUICK_REQUEST && !found.endpoint && !work->has_samples) {
		count_as_quick(server, work);
		return;
	}
	if (length < QUICK_REQUEST) {
		kind = found.endpoint && !work->has_slept ? REQUEST_BY_CHANCE : REQUEST_NAMED;
	} else if (found.endpoint || was_watched(server, work)) {
		remember_name(server, length, found.endpoint);
	} else {
		found.endpoint = borrow_name(server, length);
		kind = found.endpoint ? REQUEST_GUESSED : REQUEST_NAMED;
	}
	server->quick -= work->kind != WORK_TURN && server->has_turns;
	emit_request(ledger, server, work, found, kind, 0);
}

static bool is_over(const struct server *server, const struct work *work, struct moment moment)
{
	u64 died = server->target->died;

	if (moment.is_last || (died && died < moment.complete_to))
		return true;
	if (work->is_closed)
		return work->last_seen + GRACE < moment.complete_to;
	if (work->kind != WORK_TURN)
		return false;
	if (!work->ended)
		return work->last_seen + (work->has_samples ? FORGOTTEN_TURN : PAUSED_TURN) <
		       moment.complete_to;
	return work->last_seen + (work->answered_at < work->last_seen ? PAUSED_TURN : QUIET_TURN) <
	       moment.complete_to;
}

static void settle(struct ledger *ledger, const struct work *work, struct moment moment)
{
	struct server *server = hashmap_put(&ledger->servers, &work->serial);
	u64 now = server->target->died ? MIN(server->target->died, moment.complete_to) : moment.complete_to;
	bool is_request = !work->whole && work_is_request(work) && work->has_started;

	if (is_request && work->ended)
		settle_request(ledger, server, work);
	else if (is_request && work->rank && !(work->kind == WORK_TURN && server->has_other_requests))
		emit_request(ledger, server, work, sum_up(server, work, now), REQUEST_GOES_ON,
		             work->is_closed ? work->last_seen : now);
	else if (work->has_samples)
		emit_request(ledger, server, work, (struct finding){0}, REQUEST_PIECE, now);
}

/* Until it hears of a request, a reader must hold back the samples that come after its first. */
static void give_notice(struct ledger *ledger, struct work *work, u64 now)
{
	const struct server *server = hashmap_put(&ledger->servers, &work->serial);

	if (!work->has_samples || now < MAX(work->next_notice, work->began + FIRST_NOTICE))
		return;
	work->next_notice = now + (now - work->began);
	emit_request(ledger, server, work, sum_up(server, work, now),
	             work->whole || !work_is_request(work) ? REQUEST_PIECE : REQUEST_GOES_ON, now);
}

static void emit_totals(struct ledger *ledger, struct server *server, struct moment moment)
{
	struct profile *profile = ledger->profile;
	/* A task that has yet to end may have had its turn already. */
	s64 count = server->quick - (server->has_turns ? server->open_requests : 0);
	u32 pid = server->target->pid;

	if (count > 0)
		emit(ledger, server, pid,
		     (struct sample){.time = moment.complete_to - 1,
		                     .weight = MIN(server->quick_time / (u64)count, QUICK_REQUEST - 1),
		                     .facts = &(struct request_facts){.shares_thread = server->tasks.len},
		                     .labels = add_label(profile, 0, LABEL_ENDPOINT,
		                                         profile_add_string(profile, ENDPOINT_QUICK)),
		                     .waits = (u32)count,
		                     .stream = add_stream(profile, STREAM_REQUESTS, UNIT_TIME, SHAPE_SPANS)});
	if (server->backlog)
		emit(ledger, server, pid,
		     (struct sample){.time = moment.complete_to - 1,
		                     .weight = server->backlog,
		                     .stream = add_stream(profile, STREAM_BACKLOG, UNIT_COUNT, SHAPE_GAUGE)});
	server->quick -= MAX(count, 0);
	server->quick_time = server->backlog = 0;
}

/* Those with a name come first, so that the others can borrow it. */
static void settle_all(struct ledger *ledger, struct moment moment)
{
	id_vec over[2] = {0};
	VEC(u64) gone = {0};

	hashmap_for(struct work, work, &ledger->works) {
		if (is_over(hashmap_put(&ledger->servers, &work->serial), work, moment))
			vec_push(&over[!work->rank], work->id);
		else
			give_notice(ledger, work, moment.complete_to);
	}
	for (size_t i = 0; i < COUNT(over); i++) {
		vec_for(id, &over[i]) {
			settle(ledger, hashmap_put(&ledger->works, id), moment);
			ledger_drop(ledger, *id);
		}
		vec_free(&over[i]);
	}
	hashmap_for(struct server, server, &ledger->servers) {
		emit_totals(ledger, server, moment);
		if (server->target->died && !server->works)
			vec_push(&gone, server->target->serial);
	}
	vec_for(serial, &gone)
		ledger_drop_server(ledger, *serial);
	vec_free(&gone);
}

void settle_requests(struct ledger *ledger, u64 complete_to)
{
	if (ledger->options)
		settle_all(ledger, (struct moment){complete_to, false});
}

void settle_last_requests(struct ledger *ledger, u64 ended)
{
	if (!ledger->options)
		return;
	settle_all(ledger, (struct moment){ended, true});
	for (u32 i = 0; ledger->options->functions[i]; i++)
		if (!(ledger->functions_seen & 1U << i))
			notice("warning: no function '%s' was seen to run; give --request a name as 'pyebpf "
			       "report' "
			       "shows it",
			       ledger->options->functions[i]);
}
