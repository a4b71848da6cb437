#include "requests/ledger.h"

#include <sys/random.h>

#define MOST_FINDINGS 16
#define MOST_PEERS 16
#define MOST_CODES 4096
#define FIRST_LOOK (1200 * NS_PER_US)

void ledger_init(struct ledger *ledger, struct ledger setup)
{
	*ledger = setup;
	ledger->walker = user_walker_new(setup.tracker->modules);
	ledger->works = HASHMAP(u32, struct work);
	ledger->handles = HASHMAP(u64[2], u32);
	ledger->servers = HASHMAP(u64, struct server);
	/* Captures of one process by two recorders may be read together. */
	if (getrandom(&ledger->last_id, sizeof(ledger->last_id), GRND_NONBLOCK) < 0)
		ledger->last_id = 0;
}

static void free_server(struct server *server)
{
	server->target->has_requests = false;
	hashmap_free(&server->codes);
	hashmap_free(&server->names);
	vec_free(&server->reads);
	vec_free(&server->early_trips);
	vec_free(&server->tasks);
}

static void free_work(struct work *work)
{
	vec_free(&work->findings);
	vec_free(&work->trips);
}

void ledger_free(struct ledger *ledger)
{
	hashmap_for(struct work, work, &ledger->works)
		free_work(work);
	hashmap_for(struct server, server, &ledger->servers)
		free_server(server);
	hashmap_free(&ledger->works);
	hashmap_free(&ledger->handles);
	hashmap_free(&ledger->servers);
	vec_free(&ledger->to_look_at);
	vec_free(&ledger->frames);
	user_walker_free(ledger->walker);
}

static void rebase_frame(u32 *frame, struct copier *copier)
{
	*frame = *frame ? copier_frame(copier, *frame) : 0;
}

void ledger_rebase(struct ledger *ledger, struct copier *copier)
{
	hashmap_for(struct work, work, &ledger->works) {
		vec_for(trips, &work->trips)
			trips->labels = copier_labels(copier, trips->labels);
		vec_for(finding, &work->findings) {
			rebase_frame(&finding->endpoint, copier);
			for (size_t i = 0; i < MAX_SPLITS; i++)
				finding->values[i] = copier_string(copier, finding->values[i]);
		}
	}
	hashmap_for(struct server, server, &ledger->servers) {
		hashmap_for(struct code_role, role, &server->codes)
			rebase_frame(&role->endpoint, copier);
		hashmap_for(struct recent_names, names, &server->names)
			for (size_t i = 0; i < NAMES_A_LENGTH; i++)
				rebase_frame(&names->endpoints[i], copier);
	}
}

struct server *ledger_server(struct ledger *ledger, struct target *target)
{
	struct server *server = hashmap_put(&ledger->servers, &target->serial);

	if (server->target)
		return server;
	target->has_requests = true;
	*server = (struct server){target, HASHMAP(u64, struct code_role),
	                          .names = HASHMAP(u32, struct recent_names)};
	return server;
}

void ledger_learn_role(struct server *server, u64 address, struct code_role role)
{
	if (server->codes.len == MOST_CODES)
		hashmap_free(&server->codes);
	*(struct code_role *)hashmap_put(&server->codes, &address) = role;
}

void ledger_drop_server(struct ledger *ledger, u64 serial)
{
	free_server(hashmap_put(&ledger->servers, &serial));
	hashmap_remove(&ledger->servers, &serial);
}

struct work *ledger_add(struct ledger *ledger, struct server *server, enum work_kind kind, u32 tid, u64 time)
{
	do
		ledger->last_id++;
	while (!ledger->last_id || ledger->last_id == BEFORE_REQUEST || ledger_work(ledger, ledger->last_id));

	struct work *work = hashmap_put(&ledger->works, &ledger->last_id);

	*work = (struct work){server->target->serial, .began = time, .last_seen = time,
	                      .id = ledger->last_id,  .tid = tid,    .kind = kind,
	                      .has_started = true};
	server->works++;
	server->open_requests += kind == WORK_CALL || kind == WORK_REQUEST_TASK;
	return work;
}

static void release(struct ledger *ledger, const struct work *work, enum handle handle, u64 key)
{
	if (ledger_find(ledger, work->serial, handle, key) == work)
		hashmap_remove(&ledger->handles, (u64[]){work->serial << 8 | handle, key});
}

void ledger_drop(struct ledger *ledger, u32 id)
{
	struct work *work = hashmap_put(&ledger->works, &id);
	struct server *server = hashmap_put(&ledger->servers, &work->serial);

	server->works--;
	server->open_requests -= work->kind == WORK_CALL || work->kind == WORK_REQUEST_TASK;
	if (work->kind == WORK_TURN) {
		release(ledger, work, BY_SOCKET, work->key);
		release(ledger, work, work->place ? BY_GREENLET : BY_THREADS_TURN,
		        work->place ? work->place : work->tid);
	} else {
		release(ledger, work, work_is_task(work) ? BY_TASK : BY_THREADS_CALL,
		        work_is_task(work) ? work->key : work->tid);
	}
	free_work(work);
	hashmap_remove(&ledger->works, &id);
}

struct work *ledger_work(const struct ledger *ledger, u32 id)
{
	return id ? hashmap_find(&ledger->works, &id) : NULL;
}

struct work *ledger_find(const struct ledger *ledger, u64 serial, enum handle handle, u64 key)
{
	const u32 *id = hashmap_find_words(&ledger->handles, serial << 8 | handle, key);

	return id ? ledger_work(ledger, *id) : NULL;
}

struct work *ledger_whole(const struct ledger *ledger, struct work *work)
{
	return work && work->whole ? ledger_work(ledger, work->whole) : work;
}

void ledger_hold(struct ledger *ledger, const struct work *work, enum handle handle, u64 key)
{
	*(u32 *)hashmap_put(&ledger->handles, (u64[]){work->serial << 8 | handle, key}) = work->id;
}

void ledger_plan_look(struct ledger *ledger, struct work *work)
{
	ledger->last_news = ledger->tracker->now;
	work->next_look = work->began + FIRST_LOOK;
	vec_push(&ledger->to_look_at, work->id);
}

void ledger_join(struct ledger *ledger, struct work *part, struct work *whole)
{
	if (part->whole || work_is_request(part))
		return;
	part->whole = whole->id;
	whole->has_samples |= part->has_samples;
	vec_for(finding, &part->findings)
		work_note(whole, *finding);
	vec_for(trips, &part->trips)
		work_add_trips(whole, *trips);
	free_work(part);

	const struct server *server = hashmap_put(&ledger->servers, &whole->serial);

	if (ledger_wants_looks(ledger, server))
		ledger_plan_look(ledger, part);
}

void work_note(struct work *work, struct finding finding)
{
	const size_t from = offsetof(struct finding, endpoint);
	const struct finding nothing = {0};
	const struct finding *last = work->findings.len ? &vec_last(&work->findings) : &nothing;

	work->rank = MAX(work->rank, finding.rank);
	if (memcmp((const u8 *)last + from, (const u8 *)&finding + from, sizeof(finding) - from) == 0 &&
	    last->read_at <= finding.read_at && !finding.inherited)
		return;
	/* The last few may turn out to have been read too late. */
	if (work->findings.len == MOST_FINDINGS)
		vec_remove(&work->findings, MOST_FINDINGS / 2);
	vec_push(&work->findings, finding);
}

void work_add_trips(struct work *work, struct trips trips)
{
	trips.labels = work->trips.len < MOST_PEERS ? trips.labels : 0;
	vec_for(known, &work->trips) {
		if (known->labels == trips.labels) {
			known->count += trips.count;
			return;
		}
	}
	vec_push(&work->trips, trips);
}
