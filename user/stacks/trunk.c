#include "stacks/trunk.h"

void trunk_free(struct trunk *trunk)
{
	vec_free(&trunk->python);
	vec_free(&trunk->native);
	vec_free(&trunk->forks);
}

static bool is_same_python(const union stack_entry *a, const union stack_entry *b)
{
	return a->python.value == b->python.value && a->python.offset == b->python.offset &&
	       a->python.kind == b->python.kind;
}

struct fork trunk_share(struct trunk *trunk, const u64 key[4], const struct raw_sample *sample)
{
	size_t entries = sample->head->python_entries;
	size_t frames = sample->native_frames;
	size_t python = 0;
	size_t native = 0;

	if (memcmp(trunk->key, key, sizeof(trunk->key)) != 0)
		trunk->python.len = trunk->native.len = trunk->forks.len = 0;
	memcpy(trunk->key, key, sizeof(trunk->key));
	while (python < MIN(entries, trunk->python.len) &&
	       is_same_python(&trunk->python.items[python], &sample->python[entries - 1 - python]))
		python++;
	while (native < MIN(frames, trunk->native.len) &&
	       memcmp(&trunk->native.items[native], &sample->native[frames - 1 - native],
	              sizeof(*sample->native)) == 0)
		native++;
	/* One more of each must agree, which shows that the activation's frames end in the same place. */
	while (trunk->forks.len &&
	       (vec_last(&trunk->forks).python >= python || vec_last(&trunk->forks).native >= native))
		trunk->forks.len--;
	return trunk->forks.len ? vec_last(&trunk->forks) : (struct fork){0};
}

static void replace_inward(entry_vec *entries, size_t kept, const union stack_entry *part, size_t count)
{
	vec_reserve(entries, kept + count);
	for (entries->len = kept; count;)
		entries->items[entries->len++] = part[--count];
}

void trunk_extend(struct trunk *trunk, struct fork base, const struct raw_sample *part,
                  const struct merger *merger, const u32 *stacks)
{
	size_t entries = part->head->python_entries;
	size_t frames = merger->placed.len; /* The Python frames among the first `entry` entries. */
	size_t entry = entries;

	replace_inward(&trunk->python, base.python, part->python, entries);
	replace_inward(&trunk->native, base.native, part->native, part->native_frames);
	for (size_t i = merger->starts.len; i--;) {
		const struct activation_start *start = &merger->starts.items[i];

		while (frames > start->placed)
			frames -= part->python[--entry].python.kind != PY_PIN;
		vec_push(&trunk->forks, (struct fork){base.python + (u32)(entries - entry),
		                                      base.native + part->native_frames - start->native,
		                                      stacks[merger->frames.len - 1 - start->frame]});
	}
}
