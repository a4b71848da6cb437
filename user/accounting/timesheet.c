#include "accounting/timesheet.h"

#include "accounting/wait_labels.h"
#include "profile/lens.h"

/* Skipped time is shared out once this many blocks can bear it, or fewer when it has waited long. */
#define ENOUGH_BEARERS 128
#define FEW_BEARERS 16
#define SHARE_SOON NS_PER_S
#define SHARE_AT_LAST (5 * NS_PER_S)
/* A holder that blocked with the GIL may have its stack read this much later. */
#define SETTLE_DELAY (2ULL * LONG_BLOCK_NS)

/* BPF's threads are listed each second. One that is missing for so long has ended, and that record was lost.
 */
#define GONE_AFTER (5 * NS_PER_S)

enum phase {
	ASLEEP,
	RUNNABLE,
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
	u64 age; /* Of one that began before the start: how long it had lasted by then, if that is known. */
	u64 gil_holder;
	u64 stands_for[PHASE_COUNT]; /* Skipped time, as estimated from this block alone. */
	u32 owner; /* The thread in the profile, with the names that it had then; 0 for its latest. */
	u32 stack;
	u32 related; /* Its waker, or the caller of a pool. */
	u32 labels;
	u32 waits; /* That its next sample is to count. */
	u32 gil;
	u32 odds;
	u16 cpu;
	bool holds_gil;
	bool awaits_gil;
};

struct thread {
	u32 pid;
	u32 tid;
	u32 id;            /* In the profile. */
	struct block open; /* Its `ended` is how far it has been reported. */
	struct block last_run;
	VEC(struct block) bearers;
	u64 skipped[PHASE_COUNT];
	u64 skipped_sleeps;
	u64 last_event;
	u64 last_listed; /* When BPF was last seen to follow it. */
};

struct waker {
	u64 time;
	u32 thread;
	u32 stack;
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
}

void timesheet_free(struct timesheet *timesheet)
{
	hashmap_for(struct thread, thread, &timesheet->threads)
		vec_free(&thread->bearers);
	hashmap_free(&timesheet->threads);
	hashmap_free(&timesheet->wakers);
	gil_ledger_free(&timesheet->ledger);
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
	        .thread = block->owner ? block->owner : thread->id,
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
	if (block->related && (sample.state == STATE_SLEEPING || sample.state == STATE_RUNNING)) {
		sample.role = sample.state == STATE_SLEEPING ? ROLE_WAKER : ROLE_POOL_CALLER;
		sample.related = block->related;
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

static struct block block_of(const struct sample_event *event, u32 owner, u32 stack)
{
	struct block block = {.began = event->time,
	                      .ended = event->time,
	                      .owner = owner,
	                      .stack = stack,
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

void timesheet_sample(struct timesheet *timesheet, const struct sample_event *event, u32 id, u32 stack,
                      u32 pool_caller)
{
	const struct profile_info *info = &timesheet->profile->info;
	struct block block = block_of(event, id, stack);
	bool blocks = event->flags & SAMPLE_BLOCKS;

	block.related = pool_caller;
	if (!mode_info(info->mode)->is_timed) {
		for (u64 tick = 0; tick < event->weight; tick++)
			emit(timesheet, &(struct thread){.id = id}, &block, STATE_RUNNING, TICK, event->time,
			     info->period);
		return;
	}

	struct thread *thread = thread_of(timesheet, event->pid, event->tid);
	u64 time = event->time + info->clock_offset;

	thread->id = id;
	thread->last_event = event->time;
	/* User space has read the whole of a stack that BPF cut short. */
	if (blocks && thread->open.began == block.began) {
		block.odds = thread->open.odds;
		block.ended = thread->open.ended;
		block.waits = thread->open.waits;
	}
	*(blocks ? &thread->open : &thread->last_run) = block;
	if (!blocks)
		emit(timesheet, thread, &block, STATE_RUNNING, TICK, event->time, event->weight);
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
	thread->open.labels = wait_labels(timesheet->profile, &event->cause);
	thread->open.age = event->time + info->clock_offset == info->started ? event->age : 0;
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
	        (struct waker){event->time, id, stack};
}

bool timesheet_lacks_waker(const struct timesheet *timesheet, const struct resume_event *event)
{
	return event->times.left_at && event->times.waker == WAKER_SENT &&
	       !hashmap_find(&timesheet->wakers, &(u64){BLOCK_ID(&event->times)});
}

/* A waker in another process stands under that one's name. */
static u32 take_waker(struct timesheet *timesheet, const struct thread_times *times)
{
	struct profile *profile = timesheet->profile;
	const struct waker *known = hashmap_find(&timesheet->wakers, &(u64){BLOCK_ID(times)});

	if (!known)
		return profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_NOT_SAMPLED, NULL));

	struct waker waker = *known;
	const struct profile_process *process =
	        &profile->processes.items[profile->threads.items[waker.thread].process];

	hashmap_remove(&timesheet->wakers, &(u64){BLOCK_ID(times)});
	if (!waker.thread || process->pid == times->pid)
		return waker.stack;

	SCOPED(mem_release)
	char *name = mem_format("[process %u %s]", process->pid, profile_string(profile, process->name));

	return lens_join(profile, 0, profile_add_marker(profile, MARKER_PROCESS, name), waker.stack);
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
	share_sleeps(thread);
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		enum sample_state state = phase == ASLEEP ? STATE_SLEEPING : STATE_RUNNABLE;
		u64 *left = &thread->skipped[phase];
		u64 estimated = 0;

		vec_for(bearer, &thread->bearers)
			estimated += bearer->stands_for[phase];
		for (const struct block *bearer = thread->bearers.items; estimated; bearer++) {
			u64 weight = (u64)((unsigned __int128)*left * bearer->stands_for[phase] / estimated);

			emit(timesheet, thread, bearer, state, SHARED, bearer->ended, weight);
			estimated -= bearer->stands_for[phase];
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

void timesheet_resume(struct timesheet *timesheet, const struct resume_event *event, u32 id)
{
	const struct thread_times *times = &event->times;
	struct thread *thread = thread_of(timesheet, times->pid, times->tid);
	struct block block =
	        thread->open.began == times->left_at
	                ? thread->open
	                : (struct block){.began = times->left_at, .ended = times->left_at, .waits = 1};
	u64 spent[PHASE_COUNT];

	thread->id = id;
	thread->last_event = event->time;
	thread->skipped[ASLEEP] += times->skipped_asleep;
	thread->skipped[RUNNABLE] += times->skipped_runnable;
	thread->skipped_sleeps += times->skipped_sleeps;
	thread->open = (struct block){0};
	if (times->left_at && times->waker >= WAKER_SENT)
		block.related = take_waker(timesheet, times);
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
	if (event->ended || thread->bearers.len >= ENOUGH_BEARERS)
		share_skipped(timesheet, thread, event->ended);
	if (!event->ended)
		return;
	/* Less than a period or so has gone by on the CPU since its last sample there. */
	emit(timesheet, thread, &thread->last_run, STATE_RUNNING, SHARED, event->time, times->running);
	if (timesheet->follows_polls && !times->in_poll && event->time >= times->polled_at + LONG_BLOCK_NS)
		timesheet_stretch(timesheet, event, id);
	vec_free(&thread->bearers);
	hashmap_remove(&timesheet->threads, &times->tid);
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
	gil_ledger_settle(&timesheet->ledger,
	                  complete_to + timesheet->profile->info.clock_offset - SETTLE_DELAY,
	                  timesheet->visit, timesheet->context);
}

static void rebase_block(struct block *block, struct copier *copier)
{
	block->owner = block->owner ? copier_thread(copier, block->owner) : 0;
	block->stack = copier_stack(copier, block->stack);
	block->related = copier_stack(copier, block->related);
	block->labels = copier_labels(copier, block->labels);
}

void timesheet_rebase(struct timesheet *timesheet, struct copier *copier)
{
	hashmap_for(struct thread, thread, &timesheet->threads) {
		thread->id = copier_thread(copier, thread->id);
		rebase_block(&thread->open, copier);
		rebase_block(&thread->last_run, copier);
		vec_for(bearer, &thread->bearers)
			rebase_block(bearer, copier);
	}
	hashmap_for(struct waker, waker, &timesheet->wakers) {
		waker->thread = waker->thread ? copier_thread(copier, waker->thread) : 0;
		waker->stack = copier_stack(copier, waker->stack);
	}
	gil_ledger_rebase(&timesheet->ledger, copier);
}
