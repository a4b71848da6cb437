#include "accounting/timesheet.h"

#include "accounting/wait_labels.h"
#include "profile/lens.h"

/* Skipped time is shared out once this many blocks can bear it, or fewer when it has waited long. */
#define ENOUGH_BEARERS 128
#define FEW_BEARERS 16
#define SHARE_SOON NS_PER_S
#define SHARE_AT_LAST (5 * NS_PER_S)
/* So few say little, so they bear at most this many times what they stand for. */
#define FEW_BEAR_AT_MOST 2
/* With a PID, the key under which a process's brief threads are one. */
#define BRIEF_THREADS (1U << 31)
/* A holder that blocked with the GIL may have its stack read this much later. */
#define SETTLE_DELAY (2ULL * LONG_BLOCK_NS)

/* BPF's threads are listed each second. One that is missing for so long has ended, and that record was lost.
 */
#define GONE_AFTER (5 * NS_PER_S)

enum phase {
	ASLEEP,
	RUNNABLE,
	RUNNING, /* Skipped only by brief threads, which may end before any tick. */
	PHASE_COUNT,
};

/* How a weight came about. */
enum basis {
	TICK,     /* The timer found the thread there. */
	MEASURED, /* The thread spent just that span there. */
	SHARED,   /* Time that was counted without a stack, and is put with a likely one. */
};

struct block {
	u64 began;
	u64 ended;
	/* How long the wait had lasted by then: it began before the start, or goes on after a timeout. */
	u64 age;
	struct wait_terms terms;
	u64 gil_holder;
	u64 held_up;
	u64 stands_for[PHASE_COUNT]; /* Skipped time, as estimated from this block alone. */
	u32 owner; /* The thread in the profile, with the names that it had then; 0 for its latest. */
	u32 stack;
	u32 waker;
	u32 caller; /* The line that it works for, if it is a pool's. */
	u32 labels;
	u32 request;
	u32 waits; /* That its next sample is to count. */
	u32 gil;
	u32 odds;
	u16 cpu;
	u8 kind; /* An enum wait_kind. */
	bool holds_gil;
	bool awaits_gil;
};

struct thread {
	u32 pid;
	u32 tid;
	u32 id;            /* In the profile. */
	struct block open; /* Its `ended` is how far it has been reported. */
	struct block last_run;
	struct block timed_out; /* Its last wait, if that was for a socket and no reply came in time. */
	VEC(struct block) bearers;
	u64 skipped[PHASE_COUNT];
	u64 skipped_sleeps;
	u64 ran; /* The running time that its ticks have had. */
	u64 last_tick;
	u32 sleeps, queued_us; /* As of then. */
	u64 last_event;
	u64 last_listed; /* When BPF was last seen to follow it. */
};

struct waker {
	u64 time;
	u32 thread;
	u32 stack;
	u32 tid;
};

void timesheet_init(struct timesheet *timesheet, struct profile *profile, sample_fn *visit, void *context)
{
	*timesheet = (struct timesheet){.profile = profile,
	                                .visit = visit,
	                                .context = context,
	                                .threads = HASHMAP(u32, struct thread),
	                                .wakers = HASHMAP(u64, struct waker)};
	timesheet->timer = profile_add_timer(profile, profile->info.period, profile->info.mode);
	timesheet->scheduler = profile_add_scheduler(profile);
	gil_ledger_init(&timesheet->ledger, profile);
	lock_ledger_init(&timesheet->locks, profile);
}

void timesheet_free(struct timesheet *timesheet)
{
	hashmap_for(struct thread, thread, &timesheet->threads)
		vec_free(&thread->bearers);
	hashmap_free(&timesheet->threads);
	hashmap_free(&timesheet->wakers);
	gil_ledger_free(&timesheet->ledger);
	lock_ledger_free(&timesheet->locks);
}

static struct thread *thread_of(struct timesheet *timesheet, u32 pid, u32 tid)
{
	struct thread *thread = hashmap_put(&timesheet->threads, &tid);

	thread->pid = pid;
	thread->tid = tid;
	return thread;
}

static void emit(struct timesheet *timesheet, const struct thread *thread, const struct block *block,
                 enum sample_state state, enum basis basis, u64 end, u64 weight)
{
	static const enum marker_kind markers[] = {[STATE_RUNNABLE] = MARKER_RUNNABLE,
	                                           [STATE_SLEEPING] = MARKER_SLEEPING,
	                                           [STATE_GIL_WAIT] = MARKER_GIL_WAIT};
	struct profile *profile = timesheet->profile;
	const struct mode *mode = profile_mode(profile);
	u64 offset = profile->info.clock_offset;
	struct sample sample = {
	        .time = end + offset,
	        .weight = weight,
	        .held_up = basis == TICK ? block->held_up : 0,
	        .thread = block->owner ? block->owner : thread->id,
	        .request = block->request,
	        .gil = block->gil,
	        .stack = block->stack,
	        .stream = basis == TICK ? timesheet->timer : timesheet->scheduler,
	        .cpu = block->cpu,
	        .state = block->awaits_gil ? STATE_GIL_WAIT : state,
	        .holds_gil = block->holds_gil,
	        .is_measured = basis == MEASURED,
	};

	if (!weight || !mode_has(mode, sample.state))
		return;
	if (sample.state == STATE_SLEEPING) {
		bool began_unseen = block->began + offset == profile->info.started;

		sample.labels = block->labels;
		sample.waits = block->waits;
		sample.since = began_unseen && !block->age ? 0 : block->began + offset - block->age;
	}
	if (block->waker && sample.state == STATE_SLEEPING) {
		sample.role = ROLE_WAKER;
		sample.related = block->waker;
	} else if (block->caller && sample.state != STATE_GIL_WAIT) {
		sample.role = ROLE_POOL_CALLER;
		sample.related = block->caller;
	}
	if (!sample.stack && mode->is_timed) {
		sample.stack =
		        profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_NOT_SAMPLED, NULL));
		counters_add(&profile->counters, COUNTER_UNSAMPLED, weight);
	}
	if (mode->is_timed)
		counters_add(&profile->counters, COUNTER_TIME, weight);
	if (sample.state != STATE_RUNNING)
		sample.stack = profile_add_stack(profile, sample.stack,
		                                 profile_add_marker(profile, markers[sample.state], NULL));
	if (sample.state == STATE_GIL_WAIT && mode->sees_running)
		gil_ledger_wait(&timesheet->ledger, (struct gil_id){thread->pid, block->gil},
		                (struct gil_wait){sample, MAX(block->began, end - MIN(end, weight)) + offset,
		                                  block->gil_holder, thread->tid});
	else
		timesheet->visit(timesheet->context, &sample);
}

/* Tells the ledger of locks where a thread was. */
static void sight(struct timesheet *timesheet, u32 tid, u64 began, u64 ended, u32 stack, u32 labels)
{
	u64 offset = timesheet->profile->info.clock_offset;

	lock_ledger_sight(&timesheet->locks, tid,
	                  (struct whereabouts){began + offset, ended + offset, stack, labels});
}

/* Since it was last seen, the thread has slept for so long in blocks that were not walked. */
static void sight_gap(struct timesheet *timesheet, u32 tid, u64 until, u64 unwalked)
{
	const struct profile_info *info = &timesheet->profile->info;
	u64 since = MAX(lock_ledger_last_seen(&timesheet->locks, tid), info->started) - info->clock_offset;

	if (since < until && unwalked > (until - since) / 4)
		sight(timesheet, tid, since, until, 0, 0);
}

static struct block block_of(const struct sample_event *event, u32 owner, u32 stack)
{
	struct block block = {.began = event->time,
	                      .ended = event->time,
	                      .owner = owner,
	                      .stack = stack,
	                      .request = event->request,
	                      .waits = 1,
	                      .odds = (u32)event->weight,
	                      .cpu = (u16)event->cpu};

	for (const struct python_chain *chain = event->chains; chain < event->chains + event->chain_count;
	     chain++) {
		block.holds_gil |= !!(chain->flags & CHAIN_HOLDS_GIL);
		block.awaits_gil |= !!(chain->flags & CHAIN_AWAITS_GIL);
		if (chain->flags & (CHAIN_HOLDS_GIL | CHAIN_AWAITS_GIL))
			block.gil = chain->gil;
		/* A thread that has just given the GIL up still counts as its last holder. */
		if (chain->flags & CHAIN_AWAITS_GIL && chain->gil_holder != chain->tstate)
			block.gil_holder = chain->gil_holder;
	}
	return block;
}

/*
 * A thread that has not slept since its last tick has wanted a CPU all the while. Otherwise the scheduler's
 * statistics tell, where the kernel keeps them.
 */
static u64 note_tick(struct thread *thread, const struct sample_event *event, u64 period)
{
	u64 gap = thread->last_tick ? event->time - MIN(thread->last_tick, event->time) : 0;
	u64 beyond = gap - MIN(gap, period);
	bool has_slept = event->sleeps != thread->sleeps;
	u64 held_up = has_slept ? MIN((event->queued_us - thread->queued_us) * NS_PER_US, beyond) : beyond;

	thread->last_tick = event->time;
	thread->sleeps = event->sleeps;
	thread->queued_us = event->queued_us;
	/* Ticks are a period apart, or two where a spare one was passed over. */
	return held_up > (has_slept ? period / 8 : period * 3 / 2) ? held_up : 0;
}

void timesheet_sample(struct timesheet *timesheet, const struct sample_event *event, u32 id, u32 stack,
                      u32 pool_caller)
{
	const struct profile_info *info = &timesheet->profile->info;
	struct block block = block_of(event, id, stack);
	bool blocks = event->flags & SAMPLE_BLOCKS;
	bool is_timed = mode_info(info->mode)->is_timed;
	struct thread *thread = thread_of(timesheet, event->pid, event->tid);
	u64 time = event->time + info->clock_offset;

	thread->id = id;
	thread->last_event = event->time;
	block.caller = pool_caller;
	block.held_up = blocks ? 0 : note_tick(thread, event, info->period * (is_timed ? 1 : event->weight));
	for (u64 tick = 0; !is_timed && tick < event->weight; tick++, block.held_up = 0)
		emit(timesheet, thread, &block, STATE_RUNNING, TICK, event->time, info->period);
	if (!is_timed)
		return;
	thread->ran += blocks ? 0 : event->weight;
	/* User space has read the whole of a stack that BPF cut short. */
	if (blocks && thread->open.began == block.began) {
		block.odds = thread->open.odds;
		block.ended = thread->open.ended;
		block.waits = thread->open.waits;
	}
	*(blocks ? &thread->open : &thread->last_run) = block;
	/* What it may bear when the thread ends is the time of later requests. */
	thread->last_run.request = 0;
	if (!blocks)
		emit(timesheet, thread, &block, STATE_RUNNING, TICK, event->time, event->weight);
	if (!blocks && timesheet->finds_holders)
		sight(timesheet, event->tid, event->time, event->time, stack, 0);
	if (mode_info(info->mode)->sees_running && block.holds_gil)
		gil_ledger_sight(&timesheet->ledger, (struct gil_id){event->pid, block.gil},
		                 (struct gil_sighting){time, blocks ? UINT64_MAX : time,
		                                       event->chains[0].tstate, event->tid, stack});
}

void timesheet_wait(struct timesheet *timesheet, const struct wait_event *event)
{
	struct thread *thread = hashmap_find(&timesheet->threads, &event->tid);
	const struct profile_info *info = &timesheet->profile->info;

	if (!thread || thread->open.began != event->time)
		return;

	struct block *open = &thread->open;
	const struct block *before = &thread->timed_out;

	open->labels = wait_labels(timesheet->profile, &event->cause);
	open->kind = event->cause.kind;
	open->terms = event->terms;
	open->terms.lock ^= event->terms.lock & LOCK_IS_PRIVATE ? (u64)event->pid << 42 : 0;
	open->terms.self ^= event->terms.self ? (u64)event->pid << 42 : 0;
	open->age = event->time + info->clock_offset == info->started ? event->age : 0;
	/* A driver may wake now and then during one long query, to look for signals. */
	if (before->stack && before->stack == open->stack && before->labels == open->labels) {
		open->age = before->age + (open->began - before->began);
		open->waits = 0;
	}
}

void timesheet_stretch(struct timesheet *timesheet, const struct resume_event *event, u32 id)
{
	struct profile *profile = timesheet->profile;
	struct profile_stream stream = {.unit = UNIT_TIME, .shape = SHAPE_SPANS, .name = STREAM_STRETCHES};

	timesheet->visit(timesheet->context,
	                 &(struct sample){.time = event->time + profile->info.clock_offset,
	                                  .weight = event->time - event->times.polled_at,
	                                  .thread = id,
	                                  .stream = profile_add_stream(profile, stream),
	                                  .is_measured = true});
}

void timesheet_waker(struct timesheet *timesheet, const struct sample_event *event, u32 id, u32 stack)
{
	*(struct waker *)hashmap_put(&timesheet->wakers, &event->weight) =
	        (struct waker){event->time, id, stack, id ? event->tid : 0};
	if (id && timesheet->finds_holders)
		sight_gap(timesheet, event->tid, event->time, event->unwalked_us * NS_PER_US);
}

bool timesheet_lacks_waker(const struct timesheet *timesheet, const struct resume_event *event)
{
	return event->times.left_at && event->times.waker == WAKER_SENT &&
	       !hashmap_find(&timesheet->wakers, &(u64){block_id(&event->times)});
}

/* A waker in another process stands under that one's name. */
static u32 take_waker(struct timesheet *timesheet, const struct thread_times *times)
{
	struct profile *profile = timesheet->profile;
	const struct waker *known = hashmap_find(&timesheet->wakers, &(u64){block_id(times)});

	if (!known)
		return profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_NOT_SAMPLED, NULL));

	struct waker waker = *known;
	const struct profile_process *process =
	        &profile->processes.items[profile->threads.items[waker.thread].process];

	hashmap_remove(&timesheet->wakers, &(u64){block_id(times)});
	if (!waker.thread || process->pid == times->pid)
		return waker.stack;

	SCOPED(mem_release)
	char *name = mem_format("[process %u %s]", process->pid, profile_string(profile, process->name));

	return profile_join(profile, 0, profile_add_marker(profile, MARKER_PROCESS, name), waker.stack);
}

/* Takes a block that has ended, before its waker is taken. */
static void note_for_locks(struct timesheet *timesheet, const struct resume_event *event,
                           const struct block *block, u32 id)
{
	struct profile *profile = timesheet->profile;
	const struct thread_times *times = &event->times;
	const struct waker *waker = hashmap_find(&timesheet->wakers, &(u64){block_id(times)});
	u64 woken = times->woken_at ? MIN(MAX(times->woken_at, block->began), event->time) : event->time;
	u64 offset = profile->info.clock_offset;

	sight_gap(timesheet, times->tid, block->began, times->skipped_asleep);
	if (woken > block->began)
		sight(timesheet, times->tid, block->began, woken, block->stack,
		      block->awaits_gil ? profile_add_wait(profile, WAIT_FOR_GIL, NULL) : block->labels);
	if (event->time > woken)
		sight(timesheet, times->tid, woken, event->time, block->stack,
		      profile_add_wait(profile, WAIT_FOR_CPU, NULL));
	if (block->kind != WAIT_LOCK || block->awaits_gil || times->waker < WAKER_SENT)
		return;
	lock_ledger_wait(&timesheet->locks,
	                 (struct lock_wait){
	                         block->began + offset, woken + offset, block->terms.lock, block->terms.self,
	                         block->owner ? block->owner : id, times->tid, block->stack,
	                         event->time - block->began < LONG_BLOCK_NS ? MAX(block->odds, 1) : 1,
	                         waker ? waker->tid : 0, waker ? waker->stack : 0,
	                         .request = block->request});
}

/* Waits for the GIL or a CPU come between the polls of one long wait. */
static void note_timeout(struct thread *thread, const struct block *block, const struct thread_times *times)
{
	bool timed_out = block->kind == WAIT_SOCKET && block->terms.timeout &&
	                 times->woken_at >= block->began + block->terms.timeout;

	if (!block->awaits_gil && times->woken_at != block->began)
		thread->timed_out = timed_out ? *block : (struct block){0};
}

/* Reports the block from where it was last reported, and returns the time in each phase through `spent`. */
static void report_block(struct timesheet *timesheet, struct thread *thread, struct block *block,
                         u64 woken_at, u64 now, u64 *spent)
{
	u64 woken = woken_at ? MIN(MAX(woken_at, block->ended), now) : now;

	spent[ASLEEP] = woken - block->ended;
	spent[RUNNABLE] = now - woken;
	emit(timesheet, thread, block, STATE_SLEEPING, MEASURED, woken, spent[ASLEEP]);
	emit(timesheet, thread, block, STATE_RUNNABLE, MEASURED, now, spent[RUNNABLE]);
	block->ended = now;
	block->waits = block->waits && !spent[ASLEEP];
}

/* The number of the skipped sleeps is known exactly, and is shared out as their time is. */
static void share_sleeps(struct thread *thread)
{
	u64 estimated = 0;

	vec_for(bearer, &thread->bearers)
		estimated += bearer->stands_for[ASLEEP] ? bearer->odds - 1 : 0;
	for (struct block *bearer = thread->bearers.items; estimated; bearer++) {
		u64 own = bearer->stands_for[ASLEEP] ? bearer->odds - 1 : 0;

		bearer->waits = (u32)((thread->skipped_sleeps * own + estimated / 2) / estimated);
		thread->skipped_sleeps -= bearer->waits;
		estimated -= own;
	}
}

static void share_skipped(struct timesheet *timesheet, struct thread *thread, bool for_good)
{
	static const enum sample_state states[] = {STATE_SLEEPING, STATE_RUNNABLE, STATE_RUNNING};

	share_sleeps(thread);
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		enum sample_state state = states[phase];
		u64 *left = &thread->skipped[phase];
		u64 estimated = 0;
		size_t bearers = 0;

		vec_for(bearer, &thread->bearers) {
			estimated += bearer->stands_for[phase];
			bearers += bearer->stands_for[phase] != 0;
		}

		u64 borne = bearers < FEW_BEARERS ? MIN(*left, FEW_BEAR_AT_MOST * estimated) : *left;

		for (const struct block *bearer = thread->bearers.items; estimated; bearer++) {
			u64 weight = (u64)((unsigned __int128)borne * bearer->stands_for[phase] / estimated);

			emit(timesheet, thread, bearer, state, SHARED, bearer->ended, weight);
			estimated -= bearer->stands_for[phase];
			borne -= weight;
			*left -= weight;
		}
		if (for_good) {
			emit(timesheet, thread, &(struct block){.waits = (u32)thread->skipped_sleeps}, state,
			     SHARED, thread->last_event, *left);
			*left = 0;
		}
	}
	thread->bearers.len = 0;
}

/*
 * A brief thread has too few blocks and ticks for some to stand for the others. So what it leaves joins what
 * the other brief threads of its process have left, and their walks stand for it.
 */
static void join_brief_threads(struct timesheet *timesheet, struct thread *ended, u64 running)
{
	u64 period = timesheet->profile->info.period;
	struct thread *all = thread_of(timesheet, ended->pid, ended->pid | BRIEF_THREADS);

	all->id = ended->id;
	all->last_event = MAX(all->last_event, ended->last_event);
	all->skipped_sleeps += ended->skipped_sleeps;
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		all->skipped[phase] += ended->skipped[phase];
	vec_append(&all->bearers, ended->bearers.items, ended->bearers.len);
	if (!ended->last_run.stack) {
		all->skipped[RUNNING] += running;
	} else {
		emit(timesheet, ended, &ended->last_run, STATE_RUNNING, SHARED, ended->last_event, running);
		ended->last_run.stands_for[RUNNING] = period - MIN(period, ended->ran + running);
		vec_push(&all->bearers, ended->last_run);
	}
	if (all->bearers.len >= ENOUGH_BEARERS)
		share_skipped(timesheet, all, false);
}

void timesheet_resume(struct timesheet *timesheet, const struct resume_event *event, u32 id)
{
	const struct thread_times *times = &event->times;
	struct thread *thread = thread_of(timesheet, times->pid, times->tid);
	struct block block =
	        thread->open.began == times->left_at
	                ? thread->open
	                : (struct block){.began = times->left_at, .ended = times->left_at, .waits = 1};
	u64 spent[PHASE_COUNT] = {0};

	thread->id = id;
	thread->last_event = event->time;
	thread->skipped[ASLEEP] += times->skipped_asleep;
	thread->skipped[RUNNABLE] += times->skipped_runnable;
	thread->skipped_sleeps += times->skipped_sleeps;
	thread->open = (struct block){0};
	if (times->left_at && timesheet->finds_holders)
		note_for_locks(timesheet, event, &block, id);
	if (times->left_at)
		note_timeout(thread, &block, times);
	if (times->left_at && times->waker >= WAKER_SENT)
		block.waker = take_waker(timesheet, times);
	if (times->left_at && event->time >= block.ended) {
		report_block(timesheet, thread, &block, times->woken_at, event->time, spent);
		gil_ledger_resume(&timesheet->ledger, (struct gil_id){times->pid, block.gil}, times->tid,
		                  event->time + timesheet->profile->info.clock_offset);
		if (block.odds > 1 && event->time - block.began < LONG_BLOCK_NS) {
			for (int phase = 0; phase < PHASE_COUNT; phase++)
				block.stands_for[phase] = spent[phase] * (block.odds - 1);
			vec_push(&thread->bearers, block);
		}
	}
	if (event->ended == THREAD_ENDED || thread->bearers.len >= ENOUGH_BEARERS)
		share_skipped(timesheet, thread, event->ended == THREAD_ENDED);
	if (!event->ended)
		return;

	struct thread ended = *thread;

	hashmap_remove(&timesheet->threads, &times->tid);
	/* Less than a period or so has gone by on the CPU since its last sample there. */
	if (event->ended == THREAD_ENDED)
		emit(timesheet, &ended, &ended.last_run, STATE_RUNNING, SHARED, event->time, times->running);
	else
		join_brief_threads(timesheet, &ended, times->running);
	if (timesheet->follows_polls && !times->in_poll && event->time >= times->polled_at + LONG_BLOCK_NS)
		timesheet_stretch(timesheet, event, id);
	vec_free(&ended.bearers);
}

void timesheet_progress(struct timesheet *timesheet, const struct thread_times *times, u64 now)
{
	struct thread *thread = hashmap_find(&timesheet->threads, &times->tid);
	u64 spent[PHASE_COUNT];

	if (thread)
		thread->last_listed = now;
	if (thread && !timesheet->awaits_wakers && times->left_at && thread->open.began == times->left_at &&
	    times->left_at + LONG_BLOCK_NS <= now)
		report_block(timesheet, thread, &thread->open, times->woken_at, now, spent);
}

void timesheet_rename(struct timesheet *timesheet, u32 tid, u32 id)
{
	struct thread *thread = hashmap_find(&timesheet->threads, &tid);

	if (thread)
		thread->id = thread->open.owner = id;
}

static void close_gone_threads(struct timesheet *timesheet, u64 complete_to)
{
	id_vec gone = {0};

	hashmap_for(struct thread, thread, &timesheet->threads) {
		if (MAX(thread->last_event, thread->last_listed) + GONE_AFTER > complete_to)
			continue;
		share_skipped(timesheet, thread, true);
		vec_free(&thread->bearers);
		vec_push(&gone, thread->tid);
	}
	vec_for(tid, &gone)
		hashmap_remove(&timesheet->threads, tid);
	vec_free(&gone);
}

/* The records of their blocks' ends were lost. */
static void drop_old_wakers(struct timesheet *timesheet, u64 complete_to)
{
	VEC(u64) old = {0};

	hashmap_for(struct waker, waker, &timesheet->wakers)
		if (waker->time + GONE_AFTER < complete_to)
			vec_push(&old, *(const u64 *)hashmap_key(&timesheet->wakers, waker));
	vec_for(block, &old)
		hashmap_remove(&timesheet->wakers, block);
	vec_free(&old);
}

void timesheet_flush(struct timesheet *timesheet, u64 complete_to)
{
	close_gone_threads(timesheet, complete_to);
	drop_old_wakers(timesheet, complete_to);
	hashmap_for(struct thread, thread, &timesheet->threads) {
		u64 waited = thread->bearers.len
		                     ? complete_to - MIN(thread->bearers.items[0].began, complete_to)
		                     : 0;

		if (waited >= SHARE_AT_LAST || (waited >= SHARE_SOON && thread->bearers.len >= FEW_BEARERS))
			share_skipped(timesheet, thread, false);
	}
	lock_ledger_settle(&timesheet->locks,
	                   complete_to + timesheet->profile->info.clock_offset - SETTLE_DELAY,
	                   timesheet->visit, timesheet->context);
	gil_ledger_settle(&timesheet->ledger,
	                  complete_to + timesheet->profile->info.clock_offset - SETTLE_DELAY,
	                  timesheet->visit, timesheet->context);
}

static void rebase_block(struct block *block, struct copier *copier)
{
	block->owner = block->owner ? copier_thread(copier, block->owner) : 0;
	block->stack = copier_stack(copier, block->stack);
	block->waker = copier_stack(copier, block->waker);
	block->caller = copier_stack(copier, block->caller);
	block->labels = copier_labels(copier, block->labels);
}

void timesheet_rebase(struct timesheet *timesheet, struct copier *copier)
{
	hashmap_for(struct thread, thread, &timesheet->threads) {
		thread->id = copier_thread(copier, thread->id);
		rebase_block(&thread->open, copier);
		rebase_block(&thread->last_run, copier);
		rebase_block(&thread->timed_out, copier);
		vec_for(bearer, &thread->bearers)
			rebase_block(bearer, copier);
	}
	hashmap_for(struct waker, waker, &timesheet->wakers) {
		waker->thread = waker->thread ? copier_thread(copier, waker->thread) : 0;
		waker->stack = copier_stack(copier, waker->stack);
	}
	gil_ledger_rebase(&timesheet->ledger, copier);
	lock_ledger_rebase(&timesheet->locks, copier);
}
