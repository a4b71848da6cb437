#include "python/thread_states.h"

#define MOST_STATES 65536
/* The C library's descriptor of a thread has the kernel's id somewhere among so many ints. */
#define DESCRIPTOR_INTS 256
#define MOST_WITNESSES 64

struct descriptor {
	u32 ints[DESCRIPTOR_INTS];
};

/* A thread that is the first of its namespace has the id 1, as many flags do. So higher ids count for more.
 */
static u64 score(const struct descriptor *descriptors, size_t count, size_t place, const struct hashmap *tids)
{
	SCOPED(hashmap_free) struct hashmap met = HASHMAP(u32, bool);
	u64 sum = 0;

	for (size_t i = 0; i < count; i++) {
		u32 id = descriptors[i].ints[place];

		if (!hashmap_find(tids, &id) || hashmap_find(&met, &id))
			continue;
		hashmap_put(&met, &id);
		sum += (1ULL << 32) + id;
	}
	return sum;
}

/* Each C library has its own place for it, so this takes the one at which most threads have a true id. */
static size_t find_place(struct remote *memory, const thread_states *states, const struct hashmap *tids)
{
	size_t count = MIN(states->len, MOST_WITNESSES);
	SCOPED(mem_release) struct descriptor *descriptors = mem_alloc(count + 1, sizeof(*descriptors));
	size_t best = 0;
	u64 highest = 0;

	for (size_t i = 0; i < count; i++)
		remote_read_some(memory, states->items[i].thread_id, &descriptors[i], sizeof(*descriptors));
	for (size_t place = 0; place < DESCRIPTOR_INTS; place++) {
		u64 points = score(descriptors, count, place, tids);

		best = points > highest ? place : best;
		highest = MAX(highest, points);
	}
	return best;
}

void thread_states_list(const struct py_reader *py, const struct runtime *runtime, const struct hashmap *tids,
                        thread_states *states)
{
	const struct py_layout *layout = &py->table->walk;
	size_t steps = 0;

	for (u64 interp = remote_word(py->memory, runtime->walk.interpreters);
	     interp && steps++ < MOST_STATES; interp = py_field(py, interp, layout->interp_next)) {
		for (u64 at = py_field(py, interp, layout->interp_threads); at && steps++ < MOST_STATES;
		     at = py_field(py, at, layout->tstate_next)) {
			remote_renew(py->memory);
			vec_push(states,
			         (struct thread_state){at, py_field(py, at, layout->tstate_thread_id), 0});
		}
	}

	size_t place = find_place(py->memory, states, tids);

	vec_for(state, states) {
		u32 id = 0;

		remote_renew(py->memory);
		remote_read(py->memory, state->thread_id + place * sizeof(id), &id, sizeof(id));
		state->tid = hashmap_find(tids, &id) ? id : 0;
	}
}
