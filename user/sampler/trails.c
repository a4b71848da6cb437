#include "sampler/trails.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/procfs.h"

#define MOST_ROOTS 64

static int open_switches(u32 tid, int program)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
	                               .size = sizeof(attr),
	                               .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
	                               .sample_period = 1,
	                               .inherit = 1,
	                               .inherit_thread = 1,
	                               .remove_on_exec = 1};
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) != 0)
		fd_release(&fd);
	return fd;
}

void trails_start(struct trails *trails, u32 pid, int program)
{
	SCOPED(mem_release) char *directory = mem_format("/proc/%u/task", pid);
	id_vec tids = {0};

	proc_list(directory, &tids);

	bool has_all = tids.len <= MOST_ROOTS && program >= 0;

	for (size_t i = 0; has_all && i < tids.len; i++) {
		vec_push(&trails->roots,
		         (struct followed_thread){tids.items[i], open_switches(tids.items[i], program)});
		has_all = vec_last(&trails->roots).fd >= 0 || errno == ESRCH;
	}
	vec_free(&tids);
	if (!has_all)
		trails_free(trails);
}

void trails_free(struct trails *trails)
{
	vec_for(root, &trails->roots)
		fd_release(&root->fd);
	vec_for(trail, &trails->all)
		vec_free(&trail->steps);
	vec_free(&trails->roots);
	vec_free(&trails->all);
	trails->since = 0;
}

void trails_leave(struct trails *trails, u32 tid)
{
	vec_for(root, &trails->roots)
		if (root->tid == tid)
			fd_release(&root->fd);
}

static struct trail *find_trail(struct trails *trails, u64 tstate)
{
	vec_for(trail, &trails->all)
		if (trail->tstate == tstate)
			return trail;
	return NULL;
}

static void add_step(struct trail *trail, struct trail_step step)
{
	/* A reading may have come before this record did. */
	while (trail->steps.len && vec_last(&trail->steps).time >= step.time)
		trail->steps.len--;
	vec_push(&trail->steps, step);
}

void trails_note_switch(struct trails *trails, u64 tstate, struct trail_step step)
{
	struct trail *trail = find_trail(trails, tstate);

	if (!trail && step.asker) {
		vec_push(&trails->all, (struct trail){.tstate = tstate});
		trail = &vec_last(&trails->all);
	}
	if (trail)
		add_step(trail, step);
}

void trails_note_end(struct trails *trails, u32 tid, u64 time)
{
	vec_for(trail, &trails->all) {
		size_t begun = vec_count_up_to(&trail->steps, time, time);

		if (begun && trail->steps.items[begun - 1].tid == tid)
			vec_insert(&trail->steps, begun, (struct trail_step){.time = time});
	}
}

void trails_note_reading(struct trails *trails, const pool_call_vec *calls, u64 before, u64 now)
{
	trails->since = trails->since ? trails->since : now;
	vec_for(call, calls)
		if (!find_trail(trails, call->tstate))
			trails_note_switch(trails, call->tstate,
			                   (struct trail_step){now, .asker = call->asker});
	vec_for(trail, &trails->all) {
		struct trail_step last = vec_last(&trail->steps);
		u32 asker = 0;

		vec_for(call, calls)
			asker = call->tstate == trail->tstate ? call->asker : asker;
		if ((last.time < before || !last.number) && last.asker != asker)
			add_step(trail, (struct trail_step){now, 0, last.tid, asker});
	}
}

void trails_forget(struct trails *trails, u64 oldest)
{
	size_t kept = 0;

	vec_for(trail, &trails->all) {
		size_t begun = vec_count_up_to(&trail->steps, time, oldest);
		size_t old = begun ? begun - 1 : 0;

		if (2 * old > trail->steps.len) {
			trail->steps.len -= old;
			memmove(trail->steps.items, trail->steps.items + old,
			        trail->steps.len * sizeof(*trail->steps.items));
		}
		if (vec_last(&trail->steps).asker || vec_last(&trail->steps).time > oldest)
			trails->all.items[kept++] = *trail;
		else
			vec_free(&trail->steps);
	}
	trails->all.len = kept;
}

u32 trail_asker_at(const struct trail *trail, u64 time)
{
	size_t begun = vec_count_up_to(&trail->steps, time, time);

	if (!begun)
		return 0;

	const struct trail_step *step = &trail->steps.items[begun - 1];
	bool has_gap = begun < trail->steps.len && step->number && step[1].number &&
	               step[1].tid == step->tid && step[1].number != step->number + 1;

	return has_gap ? TRAIL_GAP : step->asker;
}
