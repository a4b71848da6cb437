#include "snapshot.h"

#include <err.h>

#include "base/hashmap.h"
#include "bpf/python_walk.h"
#include "python/tables.h"

#define LINE_SIZE sizeof(((struct snapshot_line *)0)->bytes)

struct replayer {
	struct walk walk;
	struct hashmap lines;  /* From an address to a struct snapshot_line. */
	struct remote *memory; /* While a snapshot is taken: where missing lines come from. */
	byte_vec *taken;
	struct snapshot_result *result;
};

static const struct snapshot_line *find_line(struct replayer *r, u64 address)
{
	const struct snapshot_line *known = hashmap_find(&r->lines, &address);
	struct snapshot_line line = {.address = address};

	if (known || !r->memory || !remote_read(r->memory, address, line.bytes, LINE_SIZE))
		return known;
	vec_append(r->taken, &line, sizeof(line));
	return memcpy(hashmap_put(&r->lines, &address), &line, sizeof(line));
}

WALK_INLINE bool env_read(struct walk *w, void *to, __u32 size, __u64 from)
{
	struct replayer *r = w->env;

	r->result->reads++;
	/* As bpf_probe_read_user does when it fails. It also lets ASan check the whole destination. */
	memset(to, 0, size);
	for (u64 done = 0, piece; done < size; done += piece) {
		u64 skip = (from + done) % LINE_SIZE;
		const struct snapshot_line *line = find_line(r, from + done - skip);

		if (!line)
			return false;
		piece = MIN(size - done, LINE_SIZE - skip);
		memcpy((u8 *)to + done, line->bytes + skip, piece);
	}
	return true;
}

WALK_INLINE bool env_knows_tag(struct walk *w, __u64 tag)
{
	vec_for(known, &((struct replayer *)w->env)->result->tags)
		if (*known == tag)
			return true;
	return false;
}

WALK_INLINE void env_send_code(struct walk *w, __u32 size)
{
	struct snapshot_result *result = ((struct replayer *)w->env)->result;
	size_t expected = sizeof(w->code_event);

	for (const struct code_part *part = w->code_event.parts; part < w->code_event.parts + PART_COUNT;
	     part++) {
		expected += part->sent;
		result->misframed |= part->sent > MIN(part->size, MAX_SENT_PART);
	}
	result->misframed |= size != expected;
	vec_push(&result->tags, w->code_event.tag);
}

static bool run(struct replayer *r, const struct snapshot_head *head, struct snapshot_result *result)
{
	struct py_version version = {3, (u8)head->minor, head->runtime.free_threaded != 0};
	const struct py_table *table = py_table_find(version, false);
	struct walk *w = &r->walk;

	if (!table)
		return false;
	memset(result, 0, sizeof(*result));
	r->result = result;
	w->env = r;
	w->registers = head->registers;
	w->thread_pointer = head->thread_pointer;
	w->py.runtime = head->runtime;
	w->py.layout = table->walk;
	walk_python(w);
	result->sample = w->sample;
	memcpy(result->entries, w->entries, w->sample.python_entries * sizeof(w->entries[0]));
	return true;
}

bool snapshot_walk(const u8 *snapshot, size_t size, struct snapshot_result *result)
{
	struct snapshot_head head;
	struct snapshot_line line;

	if (size < sizeof(head))
		return false;

	SCOPED(mem_release) struct replayer *r = NEW(struct replayer);

	r->lines = HASHMAP(u64, struct snapshot_line);
	memcpy(&head, snapshot, sizeof(head));
	for (size_t at = sizeof(head); at + sizeof(line) <= size; at += sizeof(line)) {
		memcpy(&line, snapshot + at, sizeof(line));
		memcpy(hashmap_put(&r->lines, &line.address), &line, sizeof(line));
	}

	bool ran = run(r, &head, result);

	hashmap_free(&r->lines);
	return ran;
}

void snapshot_take(const struct snapshot_head *head, struct remote *memory, byte_vec *snapshot)
{
	SCOPED(mem_release) struct replayer *r = NEW(struct replayer);
	SCOPED(mem_release) struct snapshot_result *live = NEW(struct snapshot_result);
	SCOPED(mem_release) struct snapshot_result *again = NEW(struct snapshot_result);

	r->lines = HASHMAP(u64, struct snapshot_line);
	r->memory = memory;
	r->taken = snapshot;
	snapshot->len = 0;
	vec_append(snapshot, head, sizeof(*head));
	if (!run(r, head, live) || !snapshot_walk(snapshot->items, snapshot->len, again) ||
	    !live->sample.chain_count || memcmp(live->entries, again->entries, sizeof(live->entries)) != 0)
		errx(1, "a snapshot does not give the walk that it was taken from");
	hashmap_free(&r->lines);
	vec_free(&live->tags);
	vec_free(&again->tags);
}
