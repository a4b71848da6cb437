#include "accounting/lock_ledger.h"

#include <xxhash.h>

#include "known/code.h"
#include "known/origin_path.h"

/* The earliest part of a wait that outlasts these has an unknown holder. */
#define KEEP (120 * NS_PER_S)
#define MOST_WAITS 32768
#define MOST_WHEREABOUTS 4096
#define MOST_WHEREABOUTS_IN_ALL (1U << 19)
/* Of the waits that ended during one, so many are looked at. */
#define MOST_SEARCHED 8192
/* How many Python frames tell the kind of a wait. */
#define TELLING_FRAMES 4
/* A drawn wait stands for at most so many times the span since the last, in which the others must have
 * fitted. */
#define MOST_SPANS 3

struct thread {
	VEC(struct whereabouts) recent; /* In the order of their ends. */
	u64 forgotten_to;
	u64 waited_to; /* The end of its last wait for a lock. */
};

/* One wait, while it is being divided. */
struct division {
	struct lock_ledger *ledger;
	struct hashmap parts; /* From a holder's stack and labels to their time. */
};

void lock_ledger_init(struct lock_ledger *ledger, struct profile *profile)
{
	*ledger = (struct lock_ledger){profile, .threads = HASHMAP(u32, struct thread)};
}

void lock_ledger_free(struct lock_ledger *ledger)
{
	hashmap_for(struct thread, thread, &ledger->threads)
		vec_free(&thread->recent);
	hashmap_free(&ledger->threads);
	vec_free(&ledger->waits);
}

void lock_ledger_sight(struct lock_ledger *ledger, u32 tid, struct whereabouts seen)
{
	struct thread *thread = hashmap_put(&ledger->threads, &tid);

	vec_insert(&thread->recent, vec_count_up_to(&thread->recent, ended, seen.ended), seen);
}

u64 lock_ledger_last_seen(const struct lock_ledger *ledger, u32 tid)
{
	const struct thread *thread = hashmap_find(&ledger->threads, &tid);

	return thread && thread->recent.len ? vec_last(&thread->recent).ended : 0;
}

static u32 next_python(const struct profile *profile, u32 stack)
{
	return profile_python_part(profile, profile->stacks.items[stack].caller);
}

/* A join, an event or a future is waited for as a lock is, but nobody holds it. */
static bool awaits_signal(const struct profile *profile, u32 stack)
{
	int waits = 0;

	stack = profile_python_part(profile, stack);
	for (int i = 0; i < TELLING_FRAMES && stack; i++, stack = next_python(profile, stack)) {
		u32 frame = profile->stacks.items[stack].frame;

		if (known_is(profile, frame, KNOWN_AWAITS_SIGNAL))
			return true;
		if (!known_is(profile, frame, KNOWN_PLUMBING))
			break;
		waits += known_is(profile, frame, KNOWN_CONDITION_WAIT);
	}
	/* Event.wait() calls Condition.wait(). */
	return waits > 1;
}

/* The line that waits, and if that is a library's, its caller too. By text, which outlasts the ids. */
static u32 place_of(const struct profile *profile, u32 stack)
{
	u64 hash = 0;

	stack = profile_python_part(profile, stack);
	for (int i = 0; i < 2 && stack; i++, stack = next_python(profile, stack)) {
		const struct profile_frame *frame = profile_leaf(profile, stack);
		const char *file = profile_string(profile, frame->file);
		bool is_mine = origin_of_path(file) == ORIGIN_MINE;

		hash = XXH3_64bits_withSeed(file, strlen(file),
		                            hash + (is_mine ? frame->line : frame->first_line));
		if (is_mine)
			break;
	}
	return (u32)hash;
}

void lock_ledger_wait(struct lock_ledger *ledger, struct lock_wait wait)
{
	u32 python = profile_python_part(ledger->profile, wait.stack);

	if (!python || awaits_signal(ledger->profile, wait.stack))
		return;
	if (wait.condition &&
	    known_is(ledger->profile, ledger->profile->stacks.items[python].frame, KNOWN_CONDITION_WAIT))
		wait.lock = wait.condition;
	wait.place = place_of(ledger->profile, wait.stack);

	struct thread *thread = hashmap_put(&ledger->threads, &wait.tid);
	u64 span = wait.began - MIN(MAX(thread->waited_to, ledger->profile->info.started), wait.began);

	wait.odds = (u32)MIN((u64)wait.odds, 1 + MOST_SPANS * span / (wait.ended - wait.began + 1));
	thread->waited_to = wait.ended;
	vec_insert(&ledger->waits, vec_count_up_to(&ledger->waits, ended, wait.ended), wait);
}

static void python_frames(const struct profile *profile, u32 stack, id_vec *frames)
{
	for (stack = profile_python_part(profile, stack); stack; stack = next_python(profile, stack))
		vec_push(frames, profile->stacks.items[stack].frame);
}

/* A `with` block ends on its first line. So a wait on a later line of that function was inside the block. */
static bool waited_inside(const struct profile *profile, u32 waited, u32 released)
{
	id_vec ours = {0};
	id_vec theirs = {0};
	bool is_inside = false;

	python_frames(profile, waited, &ours);
	python_frames(profile, released, &theirs);
	while (ours.len && theirs.len) {
		const struct profile_frame *a = &profile->frames.items[ours.items[--ours.len]];
		const struct profile_frame *b = &profile->frames.items[theirs.items[--theirs.len]];

		if (a->name != b->name || a->file != b->file)
			break;
		if (a->line != b->line) {
			is_inside = a->line > b->line;
			break;
		}
	}
	vec_free(&ours);
	vec_free(&theirs);
	return is_inside;
}

/* Whether the end of `earlier` handed on the lock that `wait` is for, and that `later` saw released next. */
static bool hands_on(const struct profile *profile, const struct lock_wait *earlier,
                     const struct lock_wait *wait, const struct lock_wait *later)
{
	return (wait->lock && earlier->lock == wait->lock) ||
	       (earlier->tid == later->waker_tid && earlier->place == wait->place &&
	        !waited_inside(profile, earlier->stack, later->waker_stack));
}

static void add_part(struct division *d, u32 stack, u32 labels, u64 time)
{
	if (time)
		*(u64 *)hashmap_put(&d->parts, (u32[]){stack, labels}) += time;
}

/* The holder's waits are known exactly. The rest of its turn is shared among its ticks. */
static void add_turn(struct division *d, const struct lock_wait *release, u64 from, u64 to)
{
	const struct thread *holder = hashmap_find(&d->ledger->threads, &release->waker_tid);
	u64 known_from = holder ? MIN(MAX(from, holder->forgotten_to), to) : to;
	u64 running = to - known_from;
	size_t ticks = 0;

	add_part(d, holder || !release->waker_tid ? 0 : release->waker_stack, 0, known_from - from);
	if (!running)
		return;

	const struct whereabouts *first =
	        holder->recent.items + vec_count_up_to(&holder->recent, ended, known_from);
	const struct whereabouts *end = first;

	for (; end < holder->recent.items + holder->recent.len && end->began < to; end++) {
		u64 time = MIN(MIN(end->ended, to) - MAX(end->began, known_from), running);

		add_part(d, end->stack, end->labels, time);
		running -= time;
		ticks += end->began == end->ended;
	}
	for (const struct whereabouts *seen = first; seen < end; seen++)
		if (seen->began == seen->ended)
			add_part(d, seen->stack, 0, running / ticks);
	add_part(d, release->waker_stack, 0, ticks ? 0 : running);
}

static void divide(struct division *d, const struct lock_wait *wait)
{
	const struct lock_wait *oldest = d->ledger->waits.items;
	const struct lock_wait *later = wait;
	const struct lock_wait *earlier = wait;

	while (earlier > oldest && earlier[-1].ended > wait->began && wait - earlier < MOST_SEARCHED) {
		if (!hands_on(d->ledger->profile, --earlier, wait, later))
			continue;
		add_turn(d, later, earlier->ended, later->ended);
		later = earlier;
	}

	bool is_whole =
	        earlier > oldest ? earlier[-1].ended <= wait->began : d->ledger->forgotten_to <= wait->began;
	u64 searched_to = is_whole ? wait->began : earlier->ended;

	add_turn(d, later, searched_to, later->ended);
	add_part(d, 0, 0, searched_to - wait->began);
}

static void charge(struct lock_ledger *ledger, const struct lock_wait *wait, sample_fn *visit, void *context)
{
	struct profile *profile = ledger->profile;
	struct profile_stream stream = {.unit = UNIT_TIME, .shape = SHAPE_SPANS, .name = STREAM_HOLDERS};
	struct division d = {ledger, HASHMAP(u32[2], u64)};
	u64 time = wait->began;

	divide(&d, wait);
	hashmap_for(u64, part, &d.parts) {
		const u32 *key = hashmap_key(&d.parts, part);
		u32 unknown = key[0] ? 0 : profile_add_marker(profile, MARKER_HOLDER_NOT_SAMPLED, NULL);

		visit(context,
		      &(struct sample){.time = time += *part,
		                       .weight = *part * wait->odds,
		                       .thread = wait->owner,
		                       .stack = wait->stack,
		                       .related = key[0] ? key[0] : profile_add_stack(profile, 0, unknown),
		                       .labels = key[1],
		                       .waits = wait->odds,
		                       .request = wait->request,
		                       .stream = profile_add_stream(profile, stream),
		                       .state = STATE_SLEEPING,
		                       .role = ROLE_LOCK_HOLDER});
	}
	hashmap_free(&d.parts);
}

static void forget_whereabouts(struct lock_ledger *ledger, u64 before)
{
	size_t most = MIN(MOST_WHEREABOUTS, MOST_WHEREABOUTS_IN_ALL / (ledger->threads.len + 1));
	id_vec gone = {0};

	hashmap_for(struct thread, thread, &ledger->threads) {
		size_t expired = vec_count_up_to(&thread->recent, ended, before);
		size_t old = MAX(expired, thread->recent.len - MIN(thread->recent.len, most));

		if (!old)
			continue;
		thread->forgotten_to = thread->recent.items[old - 1].ended;
		thread->recent.len -= old;
		memmove(thread->recent.items, thread->recent.items + old,
		        thread->recent.len * vec_item_size(&thread->recent));
		if (thread->recent.len)
			continue;
		vec_free(&thread->recent);
		vec_push(&gone, *(const u32 *)hashmap_key(&ledger->threads, thread));
	}
	vec_for(tid, &gone)
		hashmap_remove(&ledger->threads, tid);
	vec_free(&gone);
}

void lock_ledger_settle(struct lock_ledger *ledger, u64 time, sample_fn *visit, void *context)
{
	size_t due = vec_count_up_to(&ledger->waits, ended, time);
	u64 before = time - MIN(time, KEEP);
	size_t expired = vec_count_up_to(&ledger->waits, ended, before);
	size_t old = MAX(expired, due - MIN(due, MOST_WAITS));

	for (size_t i = 0; i < due; i++) {
		if (!ledger->waits.items[i].is_charged)
			charge(ledger, &ledger->waits.items[i], visit, context);
		ledger->waits.items[i].is_charged = true;
	}
	forget_whereabouts(ledger, before);
	if (!old)
		return;
	ledger->forgotten_to = ledger->waits.items[old - 1].ended;
	ledger->waits.len -= old;
	memmove(ledger->waits.items, ledger->waits.items + old,
	        ledger->waits.len * vec_item_size(&ledger->waits));
}

void lock_ledger_rebase(struct lock_ledger *ledger, struct copier *copier)
{
	hashmap_for(struct thread, thread, &ledger->threads) {
		vec_for(seen, &thread->recent) {
			seen->stack = copier_stack(copier, seen->stack);
			seen->labels = copier_labels(copier, seen->labels);
		}
	}
	vec_for(wait, &ledger->waits) {
		wait->owner = copier_thread(copier, wait->owner);
		wait->stack = copier_stack(copier, wait->stack);
		wait->waker_stack = copier_stack(copier, wait->waker_stack);
	}
}
