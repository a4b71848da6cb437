#include "tables/owner_totals.h"

struct identity {
	u64 started;
	u32 pid;
	u32 tid;
};

static struct identity identify(const struct profile *profile, u32 id, bool as_thread)
{
	const struct profile_thread *thread = &profile->threads.items[id];
	const struct profile_process *process = &profile->processes.items[thread->process];

	return (struct identity){process->started, process->pid, as_thread ? thread->tid : 0};
}

static int by_value(const void *left, const void *right)
{
	const struct owner_total *a = left;
	const struct owner_total *b = right;

	return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a->thread, b->thread);
}

/* Fills `entries`, and `positions` with the place of each thread id's entry. */
static void gather(const struct reading *reading, bool as_threads, owner_total_vec *entries,
                   id_vec *positions)
{
	const struct profile *profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(struct identity, struct owner_total);
	SCOPED(hashmap_free) struct hashmap places = HASHMAP(struct identity, u32);

	vec_for(total, &reading->totals) {
		struct identity key = identify(profile, total->thread, as_threads);
		struct owner_total *entry = hashmap_put(&sums, &key);
		u32 process = profile->threads.items[total->thread].process;

		entry->thread = MAX(entry->thread, total->thread);
		if (process < reading->roles.len)
			entry->role = MAX(entry->role, reading->roles.items[process]);
		entry->value += total->value;
		entry->running += total->state == STATE_RUNNING ? total->weight : 0;
		entry->gil += total->holds_gil && total->state == STATE_RUNNING ? total->weight : 0;
	}
	hashmap_for(struct owner_total, entry, &sums)
		vec_push(entries, *entry);
	vec_sort(entries, by_value);
	vec_for(entry, entries) {
		struct identity key = identify(profile, entry->thread, as_threads);

		*(u32 *)hashmap_put(&places, &key) = (u32)(entry - entries->items);
	}
	vec_cover(positions, profile->threads.len);
	for (u32 id = 0; id < profile->threads.len; id++) {
		struct identity key = identify(profile, id, as_threads);
		const u32 *place = hashmap_find(&places, &key);

		positions->items[id] = place ? *place : 0;
	}
}

void owner_totals_init(struct owner_totals *owners, const struct reading *reading)
{
	id_vec process_positions = {0};

	*owners = (struct owner_totals){0};
	gather(reading, false, &owners->processes, &process_positions);
	gather(reading, true, &owners->threads, &owners->positions);
	vec_for(thread, &owners->threads)
		thread->process = process_positions.items[thread->thread];
	vec_free(&process_positions);
}

void owner_totals_free(struct owner_totals *owners)
{
	vec_free(&owners->processes);
	vec_free(&owners->threads);
	vec_free(&owners->positions);
}

char *owner_process_name(const struct profile *profile, const struct owner_total *entry)
{
	const struct profile_process *process = owner_process(profile, entry);
	const char *name = process->name ? profile_string(profile, process->name) : "unnamed";
	const char *script = profile_string(profile, process->script);

	return *script && strcmp(name, script) != 0 ? mem_format("%s %s", name, script) : mem_string(name);
}

const char *owner_role_suffix(const struct owner_total *entry)
{
	static const char *const suffixes[] = {"", " (master)", " (worker)"};

	return suffixes[entry->role];
}
