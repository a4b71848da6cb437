#include "stacks/file_notes.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/text.h"
#include "python/dicts.h"
#include "python/linecache.h"

#define MAX_KNOWN 50000
#define MAX_WAITING 2048 /* Of one process. */
#define BUDGET_OF_ALL ((struct budget){.parts = 10, .burst = 3 * NS_PER_S})
#define BUDGET_OF_EACH ((struct budget){.parts = 50, .burst = 400 * NS_PER_MS})
/* After the first, a read no longer keeps the others waiting. After the second, it is given up. */
#define SLOW_READ (20 * NS_PER_MS)
#define HUNG_READ NS_PER_S
/* So that one process cannot tie up every thread. */
#define MOST_SLOW_READS 4

struct file_request {
	u64 key[2];
	u64 directory; /* A hash of its path. */
	u32 pid;
	char *path;
	struct file_view view;
	struct file_note from_linecache; /* Stands in if the file cannot be read. */
	char *cached_text;
	u64 began;
	bool is_given_up;
	/* The job's, while it runs. */
	enum view_result result;
	struct source_file file;
	struct source_digest digest;
	u64 took;
};

struct queue {
	VEC(struct file_request *) waiting;
	struct budget budget;
};

void file_notes_init(struct file_notes *notes, struct profile *profile, enum source_wish wish)
{
	*notes = (struct file_notes){profile, wish, .known = HASHMAP(u64[2], struct file_note),
	                             .queues = HASHMAP(u64, struct queue), .budget = BUDGET_OF_ALL};
}

int file_notes_start(struct file_notes *notes, struct error *error)
{
	return job_queue_start(&notes->jobs, error);
}

static void free_request(struct file_request *request)
{
	file_view_free(&request->view);
	source_file_free(&request->file);
	free(request->cached_text);
	free(request->path);
	free(request);
}

void file_notes_free(struct file_notes *notes)
{
	/* A job that is still under way has its request, so those are left to the exit. */
	if (job_queue_stop(notes->jobs)) {
		vec_for(request, &notes->running)
			free_request(*request);
	}
	hashmap_for(struct queue, queue, &notes->queues) {
		vec_for(request, &queue->waiting)
			free_request(*request);
		vec_free(&queue->waiting);
	}
	hashmap_free(&notes->queues);
	hashmap_free(&notes->known);
	vec_free(&notes->running);
	vec_free(&notes->turns);
}

static struct queue *queue_of(struct file_notes *notes, u64 serial)
{
	struct queue *queue = hashmap_put(&notes->queues, &serial);

	if (!queue->budget.parts)
		queue->budget = BUDGET_OF_EACH;
	return queue;
}

static bool can_afford(const struct file_notes *notes, const struct queue *queue, u64 now)
{
	return MAX(budget_free_at(&notes->budget), budget_free_at(&queue->budget)) <= now;
}

static void spend(struct file_notes *notes, u64 serial, u64 now, u64 took)
{
	budget_spend(&notes->budget, now, now + took);
	budget_spend(&queue_of(notes, serial)->budget, now, now + took);
}

static void read_file(void *subject)
{
	struct file_request *request = subject;
	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	const byte_vec *bytes = &request->file.bytes;

	request->result = file_view_read(&request->view, request->pid, request->path, &request->file);
	if (request->result != VIEW_READ)
		source_file_free(&request->file);
	else if (source_file_written(&request->file) > request->view.started)
		request->digest = (struct source_digest){SOURCE_NEWER};
	else
		request->digest = source_digest_of((const char *)bytes->items, bytes->len);
	request->took = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
}

static void settle(struct file_notes *notes, const struct file_request *request, struct file_note note,
                   const char *text)
{
	*(struct file_note *)hashmap_put(&notes->known, request->key) = note;
	if (text && notes->wish == SOURCE_TEXT && strcmp(note.source.hex, SOURCE_NEWER) != 0)
		sources_add(&notes->profile->sources, text, strlen(text));
}

static void settle_without_file(struct file_notes *notes, const struct file_request *request)
{
	settle(notes, request, request->from_linecache, request->cached_text);
}

static void give_up(struct file_notes *notes, struct file_request *request)
{
	request->is_given_up = true;
	counters_add(&notes->profile->counters, COUNTER_UNREADABLE_SOURCES, 1);
	settle_without_file(notes, request);
}

static void ask_linecache(struct file_request *request, const struct target *target,
                          const struct runtime *runtime, bool wants_text)
{
	/* All code from exec() has the first name, so linecache's text for it is that of just one piece. */
	static const char *const anonymous[] = {"<string>", "<stdin>", "<frozen *", NULL};

	if (text_matches_any(request->path, anonymous))
		return;

	SCOPED(remote_close) struct remote memory = target_memory(target);
	struct py_reader py = {&memory, &runtime->interpreter->table};
	u64 modules = py_modules(&py, runtime->walk.interpreters);
	char *text = request->cached_text = wants_text ? linecache_text(&py, modules, request->path) : NULL;

	if (!wants_text)
		request->from_linecache.cell = linecache_cell_number(&py, modules, request->path);
	if (text)
		request->from_linecache =
		        (struct file_note){source_digest_of(text, strlen(text)),
		                           linecache_cell_number(&py, modules, request->path), false};
}

static void request_file(struct file_notes *notes, const struct target *target, const struct runtime *runtime,
                         const char *path, const u64 key[2])
{
	/* With its debugger on, ipykernel writes each cell to the file that it names. */
	static const char *const cells[] = {"*/ipykernel_*/*.py", "*/xpython_*/*.py", NULL};
	struct file_request *request = NEW(struct file_request);
	struct queue *queue = queue_of(notes, target->serial);
	u64 now = clock_read(CLOCK_MONOTONIC);
	bool is_affordable = can_afford(notes, queue, now) && queue->waiting.len < MAX_WAITING;

	*request = (struct file_request){{key[0], key[1]},
	                                 XXH3_64bits(path, (size_t)(text_basename(path) - path)),
	                                 target->died ? 0 : target->pid,
	                                 mem_string(path),
	                                 .from_linecache = {.source = {SOURCE_UNREADABLE}}};
	if ((notes->wish == SOURCE_TEXT || text_matches_any(path, cells)) && is_affordable) {
		u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);

		ask_linecache(request, target, runtime, notes->wish == SOURCE_TEXT);
		spend(notes, target->serial, now, clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	}
	if (*path == '<' || text_matches_any(path, cells)) {
		settle_without_file(notes, request);
	} else if (!is_affordable) {
		give_up(notes, request);
	} else {
		file_view_copy(&request->view, &target->files);
		settle(notes, request, (struct file_note){.is_pending = true}, NULL);
		queue = queue_of(notes, target->serial);
		if (!queue->waiting.len)
			vec_push(&notes->turns, target->serial);
		vec_push(&queue->waiting, request);
		return;
	}
	free_request(request);
}

/* Only a process with files waiting, or with a debt, needs its queue. */
static void forget(struct file_notes *notes)
{
	SCOPED(hashmap_free) struct hashmap old = notes->queues;
	u64 now = clock_read(CLOCK_MONOTONIC);

	hashmap_free(&notes->known);
	notes->queues = HASHMAP(u64, struct queue);
	hashmap_for(struct queue, queue, &old) {
		if (queue->waiting.len || queue->budget.paid_until > now)
			*(struct queue *)hashmap_put(&notes->queues, hashmap_key(&old, queue)) = *queue;
		else
			vec_free(&queue->waiting);
	}
}

struct file_note file_notes_get(struct file_notes *notes, const struct target *target,
                                const struct runtime *runtime, const char *path)
{
	u64 key[] = {target->serial, XXH3_64bits(path, strlen(path))};

	if (notes->wish == SOURCE_IGNORED)
		return (struct file_note){0};
	if (notes->known.len > MAX_KNOWN)
		forget(notes);
	if (!hashmap_find(&notes->known, key))
		request_file(notes, target, runtime, path, key);
	return *(const struct file_note *)hashmap_find(&notes->known, key);
}

static void finish(struct file_notes *notes, struct file_request *request, u64 now)
{
	size_t at = 0;

	while (notes->running.items[at] != request)
		at++;
	vec_remove(&notes->running, at);
	spend(notes, request->key[0], now, request->took);
	counters_add(&notes->profile->counters, COUNTER_UNREADABLE_RIGHTS,
	             request->result == VIEW_LACKS_RIGHTS);
	if (!request->is_given_up && *request->digest.hex)
		settle(notes, request, (struct file_note){.source = request->digest},
		       (const char *)request->file.bytes.items);
	else if (!request->is_given_up)
		settle_without_file(notes, request);
	free_request(request);
}

enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_SLOW,
	OBSTACLE_HUNG,
};

/* A read in a directory where another is stuck would only tie up one more thread. */
static enum obstacle obstacle_to(const struct file_notes *notes, const struct file_request *request)
{
	size_t own[OBSTACLE_HUNG + 1] = {0};

	vec_for(running, &notes->running) {
		enum obstacle obstacle = (*running)->is_given_up ? OBSTACLE_HUNG : OBSTACLE_SLOW;

		own[OBSTACLE_SLOW] += (*running)->key[0] == request->key[0];
		own[OBSTACLE_HUNG] += (*running)->key[0] == request->key[0] && obstacle == OBSTACLE_HUNG;
		if ((*running)->directory == request->directory)
			return obstacle;
	}
	return own[OBSTACLE_HUNG] >= MOST_SLOW_READS   ? OBSTACLE_HUNG
	       : own[OBSTACLE_SLOW] >= MOST_SLOW_READS ? OBSTACLE_SLOW
	                                               : OBSTACLE_NONE;
}

/* Returns whether it has begun one of the process's reads. */
static bool take_turn(struct file_notes *notes, struct queue *queue, u64 now)
{
	for (size_t at = 0; at < queue->waiting.len;) {
		struct file_request *request = queue->waiting.items[at];
		enum obstacle obstacle = obstacle_to(notes, request);

		if (obstacle == OBSTACLE_SLOW) {
			at++;
			continue;
		}
		vec_remove(&queue->waiting, at);
		if (!obstacle && can_afford(notes, queue, now) &&
		    job_queue_widen(notes->jobs, notes->running.len + 1)) {
			request->began = now;
			vec_push(&notes->running, request);
			job_queue_submit(notes->jobs, (struct job){.run = read_file, request});
			return true;
		}
		give_up(notes, request);
		free_request(request);
	}
	return false;
}

void file_notes_step(struct file_notes *notes)
{
	if (!notes->running.len && !notes->turns.len)
		return;

	u64 now = clock_read(CLOCK_MONOTONIC);
	bool is_taken = false;

	for (struct file_request *request; (request = job_queue_take(notes->jobs));)
		finish(notes, request, now);
	vec_for(running, &notes->running) {
		is_taken |= now < (*running)->began + SLOW_READ;
		if (!(*running)->is_given_up && now > (*running)->began + HUNG_READ)
			give_up(notes, *running);
	}
	for (size_t left = notes->turns.len; left && !is_taken; left--) {
		u64 serial = notes->turns.items[0];
		struct queue *queue = queue_of(notes, serial);

		vec_remove(&notes->turns, 0);
		is_taken = take_turn(notes, queue, now);
		if (queue->waiting.len)
			vec_push(&notes->turns, serial);
	}
}

bool file_notes_busy(const struct file_notes *notes)
{
	vec_for(running, &notes->running)
		if (!(*running)->is_given_up)
			return true;
	return notes->turns.len;
}
