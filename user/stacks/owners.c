#include "stacks/owners.h"

#include <stdio.h>
#include <unistd.h>

#include "process/identity.h"
#include "process/workload.h"
#include "python/thread_name.h"

#define MAX_CGROUPS 4096
/* BPF reads a name once we have told it where. Until then we look for it, ever more rarely. */
#define FIRST_NAME_INTERVAL (2 * NS_PER_MS)
#define LAST_NAME_INTERVAL (10 * NS_PER_S)
/* A new thread enters its name after it has started, and the sleep that follows may be its last sample. */
#define EAGER_LOOKS 8
/* For so many, its next sample wakes us. Much later, it may have another name. */
#define PROMPT_LOOKS 2
#define SHORT_SCRIPT (100 * NS_PER_MS)
#define KEEP_IDLE_THREAD (60 * NS_PER_S)

struct thread_key {
	u64 target;
	u64 tid;
};

struct known_thread {
	u64 last_seen;
	u64 next_name_check;
	u64 name_interval;
	u32 name_misses;
	u64 name_tag;              /* That of python_name, if BPF read it. */
	struct python_chain chain; /* Of its last sample that had one. */
	char *python_name;
	char comm[16];
	char process_comm[16];
	u32 entry; /* In the profile, as of this epoch of it and this revision of the target. */
	u32 epoch;
	u32 revision;
};

void owners_init(struct owners *owners, struct profile *profile, struct name_place *places)
{
	*owners = (struct owners){.profile = profile,
	                          .places = places,
	                          .threads = HASHMAP(struct thread_key, struct known_thread),
	                          .cgroups = HASHMAP(u64, char *),
	                          .workloads = HASHMAP(char[CONTAINER_ID_LENGTH], struct workload)};
}

static void forget_cgroups(struct owners *owners)
{
	hashmap_for(char *, path, &owners->cgroups)
		free(*path);
	hashmap_free(&owners->cgroups);
	hashmap_for(struct workload, workload, &owners->workloads)
		workload_free(workload);
	hashmap_free(&owners->workloads);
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

static void set_name(struct known_thread *thread, char *name, u64 tag)
{
	free(thread->python_name);
	thread->python_name = name;
	thread->name_tag = tag;
	thread->epoch = 0;
}

static void publish_place(struct name_place *place, struct name_place wanted)
{
	u32 tid = wanted.tid;

	__atomic_store_n(&place->tid, 0, __ATOMIC_SEQ_CST);
	wanted.tid = 0;
	*place = wanted;
	__atomic_store_n(&place->tid, tid, __ATOMIC_SEQ_CST);
}

/* BPF finds no name at an empty place, and so wakes us at the thread's next sample that has Python frames. */
static void await_name(struct owners *owners, const struct target *target, u32 tid)
{
	if (tid != target->pid && target->is_python && !owners->places[tid % NAME_PLACES].tid)
		publish_place(&owners->places[tid % NAME_PLACES],
		              (struct name_place){.tid = tid, .pid = target->pid});
}

static void read_name(struct owners *owners, struct target *target, struct known_thread *thread, u32 tid,
                      u64 time)
{
	struct runtime *runtime = target_runtime(target, thread->chain.code_type);
	SCOPED(remote_close) struct remote memory = target_memory(target);
	SCOPED(mem_release) char *task = mem_format("/proc/%u/task/%u", target->pid, tid);
	struct name_place *place = &owners->places[tid % NAME_PLACES];
	/* Finding the threading module takes a millisecond, too much to spend on every short script. */
	bool worthwhile =
	        runtime && !runtime_problem(runtime) &&
	        (tid != target->pid || runtime->active_threads || thread->name_interval > SHORT_SCRIPT);
	struct py_reader py = {&memory, worthwhile ? &runtime->interpreter->table : NULL};
	struct py_slot slot = worthwhile ? python_thread_name(runtime, &py, thread->chain.thread_id, time)
	                                 : (struct py_slot){0};
	char *name = slot.value ? py_read_text(&py, slot.value) : NULL;

	/* Once a thread has ended, its Python id may be another's. */
	if (name && access(task, F_OK) == 0) {
		set_name(thread, name, 0);
		publish_place(place, (struct name_place){tid, target->pid, slot.address, slot.guard,
		                                         remote_word(&memory, slot.guard)});
		thread->name_interval = 0;
	} else {
		free(name);
		thread->name_misses++;
		if (place->tid == tid)
			publish_place(place, (struct name_place){0});
		if (thread->name_misses <= PROMPT_LOOKS)
			await_name(owners, target, tid);
	}
	thread->name_interval = MIN(MAX(thread->name_interval * 4, FIRST_NAME_INTERVAL), LAST_NAME_INTERVAL);
	thread->next_name_check = time + thread->name_interval;
}

void owners_notice(struct owners *owners, struct target *target, const struct sample_event *sample)
{
	struct known_thread *thread = thread_of(owners, target, sample->tid, sample->time);
	/* A place may also be that of an ended thread which had this id. */
	bool is_new = !thread->next_name_check;
	bool is_due = sample->time >= thread->next_name_check ||
	              (sample->flags & SAMPLE_BLOCKS && sample->tid != sample->pid && !thread->python_name &&
	               thread->name_misses < EAGER_LOOKS);

	if (sample->chain_count)
		thread->chain = sample->chains[0];
	if (sample->cgroup != target->cgroup_id)
		follow_cgroup(owners, target, sample->cgroup);
	if (sample->chain_count && (is_new || (!sample->name_tag && is_due)))
		read_name(owners, target, thread, sample->tid, sample->time);
	else if (is_new)
		await_name(owners, target, sample->tid);
}

u32 owners_name_late(struct owners *owners, struct target *target, u32 tid, u64 time)
{
	struct known_thread *thread =
	        hashmap_find(&owners->threads, &(struct thread_key){target->serial, tid});

	if (!thread || thread->python_name || tid == target->pid || !thread->name_misses ||
	    thread->name_misses >= EAGER_LOOKS)
		return 0;
	read_name(owners, target, thread, tid, time);
	return thread->python_name ? owners_thread(owners, target, tid, time) : 0;
}

static struct workload workload_of(struct owners *owners, const char *container, const char *cgroup)
{
	if (!*container)
		return (struct workload){0};
	if (!hashmap_find(&owners->workloads, container)) {
		if (owners->workloads.len >= MAX_CGROUPS)
			forget_cgroups(owners);
		*(struct workload *)hashmap_put(&owners->workloads, container) = workload_find("", cgroup);
	}
	return *(struct workload *)hashmap_find(&owners->workloads, container);
}

static u32 process_entry(struct owners *owners, const struct target *target, const char *comm)
{
	struct profile *profile = owners->profile;
	const struct runtime *runtime = target_main_runtime(target);
	struct profile_process process = {
	        .pid = target->pid, .started = target->born ? target->born + profile->info.clock_offset : 0};
	char container[CONTAINER_ID_LENGTH + 1];

	cgroup_container_id(target->cgroup ? target->cgroup : "", container);

	struct workload workload = workload_of(owners, container, target->cgroup);

	process.workload = profile_add_string(profile, workload.name);
	process.pod = profile_add_string(profile, workload.pod);
	process.name = profile_add_string(profile, comm);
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

	const char *comm = thread->process_comm[0] ? thread->process_comm : target->comm;
	struct profile_thread entry = {.process = process_entry(owners, target, comm), .tid = tid};
	bool is_main = tid == target->pid && target->runtimes.len;

	entry.comm = profile_add_string(profile, thread->comm[0] ? thread->comm : comm);
	entry.python_name = profile_add_string(profile, thread->python_name ? thread->python_name
	                                                : is_main           ? "MainThread"
	                                                                    : "");
	thread->epoch = profile->epoch;
	thread->revision = target->revision;
	return thread->entry = profile_add_thread(profile, entry);
}

struct python_chain owners_last_chain(struct owners *owners, const struct target *target, u32 tid)
{
	return thread_of(owners, target, tid, 0)->chain;
}

static void set_comm(struct known_thread *thread, char *field, const char *comm)
{
	if (strncmp(field, comm, sizeof(thread->comm) - 1) == 0)
		return;
	snprintf(field, sizeof(thread->comm), "%.15s", comm);
	thread->epoch = 0;
}

u32 owners_of_sample(struct owners *owners, const struct target *target, const struct sample_event *sample)
{
	struct known_thread *thread = thread_of(owners, target, sample->tid, sample->time);
	const struct py_code *name = sample->name_tag && sample->name_tag != thread->name_tag
	                                     ? code_cache_find(&target->codes, sample->name_tag)
	                                     : NULL;
	/* In exec, the kernel gives the thread the next program's name just before it tells us. */
	bool has_own_comm = !(sample->flags & SAMPLE_NO_USER_STACK);

	if (name && name->name)
		set_name(thread, mem_string(name->name), sample->name_tag);
	if (has_own_comm)
		set_comm(thread, thread->comm, sample->comm);
	set_comm(thread, thread->process_comm,
	         has_own_comm && sample->tid == sample->pid ? sample->comm
	         : sample->time < target->renamed_at        ? target->former_comm
	                                                    : target->comm);
	return owners_thread(owners, target, sample->tid, sample->time);
}
