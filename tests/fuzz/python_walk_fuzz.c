/*
 * The input is a snapshot of an interpreter (replay/snapshot.h). Whatever a target has in its memory, the
 * Python walk must end soon and make a record that user space can take apart.
 */
#include "fuzz.h"

#include "base/memory.h"
#include "tests/replay/snapshot.h"

/* No step reads more than a frame, its code object and three strings, and the steps are counted. */
#define MAX_READS (64ULL * MAX_PYTHON_ENTRIES)

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned seed);

/* Some word that is the address of memory in the snapshot, or NULL. */
static u8 *pick_pointer(u8 *data, size_t size, unsigned *seed)
{
	for (int tries = 0; tries < 100; tries++) {
		u8 *word = data + (size_t)rand_r(seed) % (size / 8) * 8;
		u64 value;

		memcpy(&value, word, sizeof(value));
		for (size_t at = sizeof(struct snapshot_head); at + 8 <= size;
		     at += sizeof(struct snapshot_line)) {
			struct snapshot_line line;

			memcpy(&line.address, data + at, sizeof(line.address));
			if (word != data + at && value - line.address < sizeof(line.bytes))
				return word;
		}
	}
	return NULL;
}

/* Changed bytes seldom make a pointer that leads anywhere. Loops and stale links take one that does. */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned seed)
{
	u8 *from = seed % 2 && size >= 8 ? pick_pointer(data, size, &seed) : NULL;
	u8 *to = from ? pick_pointer(data, size, &seed) : NULL;

	if (!to)
		return LLVMFuzzerMutate(data, size, max_size);
	memmove(to, from, 8);
	return size;
}

static bool was_sent(const struct snapshot_result *result, u64 tag)
{
	vec_for(sent, &result->tags)
		if (*sent == tag)
			return true;
	return false;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(mem_release) struct snapshot_result *result = NEW(struct snapshot_result);

	if (!snapshot_walk(data, size, result))
		return 0;

	const struct sample_event *sample = &result->sample;
	u32 frames = 0;

	assert(result->reads <= MAX_READS && !result->misframed);
	assert(sample->chain_count <= 1 && sample->chains[0].end < END_COUNT);
	assert(sample->chains[0].entries == sample->python_entries);
	for (u32 i = 0; i < sample->python_entries; i++) {
		const union stack_entry *entry = &result->entries[i];

		assert(entry->python.kind == PY_PIN || was_sent(result, entry->python.value));
		frames += entry->python.kind != PY_PIN;
	}
	assert(frames <= MAX_PYTHON_FRAMES);
	vec_free(&result->tags);
	return 0;
}
