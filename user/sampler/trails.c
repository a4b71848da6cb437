#include "sampler/trails.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/procfs.h"
#include "python/thread_states.h"

/* With more, several would be asking at once most of the time. */
#define MOST_FOLLOWED 16

static void free_trail(struct trail *trail)
{
	fd_release(&trail->fd);
	vec_free(&trail->steps);
}

void trails_free(trail_vec *trails)
{
	vec_for(trail, trails)
		free_trail(trail);
	vec_free(trails);
}

struct trail *trails_find(trail_vec *trails, u64 tstate)
{
	vec_for(trail, trails)
		if (trail->tstate == tstate)
			return trail;
	return NULL;
}

static u32 find_thread(struct suspended *reader, u64 tstate)
{
	SCOPED(mem_release) char *directory = mem_format("/proc/%u/task", reader->target->pid);
	thread_states states = {0};
	id_vec tids = {0};
	u32 tid = 0;

	proc_list(directory, &tids);
	thread_states_list(&reader->py, reader->runtime, reader->target->pid, &tids, &states);
	vec_for(state, &states)
		tid = state->address == tstate ? state->tid : tid;
	vec_free(&states);
	vec_free(&tids);
	return tid;
}

static int open_switches(u32 tid, int program)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
	                               .size = sizeof(attr),
	                               .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
	                               .sample_period = 1};
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) != 0)
		fd_release(&fd);
	return fd;
}

struct trail *trails_add(trail_vec *trails, struct suspended *reader, u64 tstate, int program)
{
	u32 tid = trails->len < MOST_FOLLOWED && program >= 0 ? find_thread(reader, tstate) : 0;

	vec_push(trails, (struct trail){tstate, .tid = tid, .fd = tid ? open_switches(tid, program) : -1,
	                                .switches = UINT64_MAX});
	return &vec_last(trails);
}

static void note_reading(struct trail *trail, u64 now, u64 oldest)
{
	u64 before = trail->switches;
	size_t old = vec_count_up_to(&trail->steps, last, oldest);

	if (read(trail->fd, &trail->switches, sizeof(trail->switches)) != sizeof(trail->switches))
		return;
	if (2 * old > trail->steps.len) {
		trail->steps.len -= old;
		memmove(trail->steps.items, trail->steps.items + old,
		        trail->steps.len * sizeof(*trail->steps.items));
	}

	struct trail_step *step = trail->steps.len && vec_last(&trail->steps).number == trail->switches
	                                  ? &vec_last(&trail->steps)
	                                  : NULL;

	if (step)
		step->last = now;
	/* With no switch since the last reading, this one knows better: after a gap, or once the call is
	 * over. */
	if (trail->switches == before && (!step || (step->asker && !trail->asker)))
		vec_push(&trail->steps, (struct trail_step){now, now, before, trail->asker});
}

void trails_note_reading(trail_vec *trails, u32 pid, u64 now, u64 oldest)
{
	size_t kept = 0;

	vec_for(trail, trails) {
		/* The next thread may get the same thread state. */
		bool has_ended =
		        trail->tid && tgkill((pid_t)pid, (pid_t)trail->tid, 0) != 0 && errno == ESRCH;

		if (has_ended || trail->asked_at < oldest) {
			free_trail(trail);
			continue;
		}
		note_reading(trail, now, oldest);
		trails->items[kept++] = *trail;
	}
	trails->len = kept;
}

void trail_note_switch(struct trail *trail, u64 time, u64 number, u32 asker)
{
	/* A reading may have come before this record did. */
	while (trail->steps.len && vec_last(&trail->steps).first >= time)
		trail->steps.len--;

	struct trail_step *step = trail->steps.len ? &vec_last(&trail->steps) : NULL;

	if (step && (step->number + 1 == number || step->last > time))
		step->last = time;
	vec_push(&trail->steps, (struct trail_step){time, time, number, asker});
}

u32 trail_asker_at(const struct trail *trail, u64 time)
{
	size_t begun = vec_count_up_to(&trail->steps, first, time);

	if (!begun)
		return trail->fd < 0 ? TRAIL_GAP : 0;
	if (time <= trail->steps.items[begun - 1].last)
		return trail->steps.items[begun - 1].asker;
	return begun < trail->steps.len ? TRAIL_GAP : TRAIL_LATER;
}
