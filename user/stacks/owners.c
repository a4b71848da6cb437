#include "stacks/owners.h"

#include <stdio.h>
#include <unistd.h>

#include "process/identity.h"
#include "python/thread_name.h"

#define MAX_CGROUPS 4096
/* A name is read again ever more rarely, since threads are mostly named as they start. */
#define FIRST_NAME_INTERVAL (10 * NS_PER_MS)
#define LAST_NAME_INTERVAL (30 * NS_PER_S)
#define KEEP_IDLE_THREAD (60 * NS_PER_S)

struct thread_key {
	u64 target;
	u64 tid;
};

struct known_thread {
	u64 last_seen;
	u64 next_name_check;
	u64 name_interval;
	char *python_name;
	char comm[16];
	u32 entry; /* In the profile, as of this epoch of it and this revision of the target. */
	u32 epoch;
	u32 revision;
};

void owners_init(struct owners *owners, struct profile *profile)
{
	*owners = (struct owners){.profile = profile,
	                          .threads = HASHMAP(struct thread_key, struct known_thread),
	                          .cgroups = HASHMAP(u64, char *)};
}

static void forget_cgroups(struct owners *owners)
{
	hashmap_for(char *, path, &owners->cgroups)
		free(*path);
	hashmap_free(&owners->cgroups);
}

void owners_free(struct owners *owners)
{
	owners_tidy(owners, UINT64_MAX);
	hashmap_free(&owners->threads);
	forget_cgroups(owners);
}

void owners_tidy(struct owners *owners, u64 complete_to)
{
	VEC(struct thread_key) idle = {0};

	hashmap_for(struct known_thread, thread, &owners->threads) {
		if (thread->last_seen + KEEP_IDLE_THREAD >= complete_to)
			continue;
		free(thread->python_name);
		vec_push(&idle, *(const struct thread_key *)hashmap_key(&owners->threads, thread));
	}
	vec_for(key, &idle)
		hashmap_remove(&owners->threads, key);
	vec_free(&idle);
}

static struct known_thread *thread_of(struct owners *owners, const struct target *target, u32 tid, u64 time)
{
	struct known_thread *thread =
	        hashmap_put(&owners->threads, &(struct thread_key){target->serial, tid});

	thread->last_seen = MAX(thread->last_seen, time);
	return thread;
}

static void follow_cgroup(struct owners *owners, struct target *target, u64 id)
{
	if (owners->cgroups.len >= MAX_CGROUPS)
		forget_cgroups(owners);

	char **known = hashmap_put(&owners->cgroups, &id);
	char *path = target->died ? NULL : cgroup_of_process(target->pid);

	/* What was read as it started beats the id, which cannot tell v1 cgroups apart. */
	if (!path && *known && (target->cgroup_id || !target->cgroup))
		path = mem_string(*known);
	if (path) {
		free(target->cgroup);
		target->cgroup = path;
	}
	if (!*known && target->cgroup)
		*known = mem_string(target->cgroup);
	target->cgroup_id = id;
	target->revision++;
}

static void read_name(struct target *target, struct known_thread *thread, const struct sample_event *sample)
{
	struct runtime *runtime = target_runtime(target, sample->chains[0].code_type);
	SCOPED(remote_close) struct remote memory = REMOTE(target->died ? 0 : target->pid);
	SCOPED(mem_release) char *task = mem_format("/proc/%u/task/%u", target->pid, sample->tid);
	bool is_main = sample->tid == sample->pid;
	/* Finding the threading module takes a millisecond, too much to spend on every short script. */
	bool worthwhile = runtime && !runtime_problem(runtime) &&
	                  (!is_main || runtime->active_threads || thread->name_interval > NS_PER_S);
	char *name = worthwhile ? python_thread_name(runtime, &memory, sample->chains[0].thread_id) : NULL;

	/* Once a thread has ended, its Python id may be another's. */
	if (name && access(task, F_OK) == 0) {
		free(thread->python_name);
		thread->python_name = name;
		thread->epoch = 0;
	} else {
		free(name);
	}
	thread->name_interval = MIN(MAX(thread->name_interval * 4,
	                                thread->python_name && !is_main ? NS_PER_S : FIRST_NAME_INTERVAL),
	                            LAST_NAME_INTERVAL);
	thread->next_name_check = sample->time + thread->name_interval;
}

void owners_notice(struct owners *owners, struct target *target, const struct sample_event *sample)
{
	struct known_thread *thread = thread_of(owners, target, sample->tid, sample->time);

	if (memcmp(thread->comm, sample->comm, sizeof(thread->comm)) != 0) {
		memcpy(thread->comm, sample->comm, sizeof(thread->comm));
		thread->epoch = 0;
	}
	if (sample->cgroup != target->cgroup_id)
		follow_cgroup(owners, target, sample->cgroup);
	if (sample->chain_count && sample->time >= thread->next_name_check)
		read_name(target, thread, sample);
}

static u32 process_entry(struct profile *profile, const struct target *target)
{
	const struct runtime *runtime = target_main_runtime(target);
	struct profile_process process = {
	        .pid = target->pid, .started = target->born ? target->born + profile->info.clock_offset : 0};
	char container[CONTAINER_ID_LENGTH + 1];

	cgroup_container_id(target->cgroup ? target->cgroup : "", container);
	process.name = profile_add_string(profile, target->comm);
	process.script = profile_add_string(profile, target->script);
	process.python = profile_add_string(profile, runtime ? runtime->interpreter->title : "");
	process.cgroup = profile_add_string(profile, target->cgroup);
	process.container = profile_add_string(profile, container);
	return profile_add_process(profile, process);
}

u32 owners_thread(struct owners *owners, const struct target *target, u32 tid, u64 time)
{
	struct known_thread *thread = thread_of(owners, target, tid, time);
	struct profile *profile = owners->profile;

	if (thread->epoch == profile->epoch && thread->revision == target->revision)
		return thread->entry;

	struct profile_thread entry = {.process = process_entry(profile, target), .tid = tid};
	bool is_main = tid == target->pid && target->runtimes.len;

	entry.comm = thread->comm[0] ? profile_add_bytes(profile, thread->comm,
	                                                 strnlen(thread->comm, sizeof(thread->comm)))
	                             : profile_add_string(profile, target->comm);
	entry.python_name = profile_add_string(profile, thread->python_name ? thread->python_name
	                                                : is_main           ? "MainThread"
	                                                                    : "");
	thread->epoch = profile->epoch;
	thread->revision = target->revision;
	return thread->entry = profile_add_thread(profile, entry);
}
