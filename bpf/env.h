/* The walkers' environment in BPF: user memory, the unwind tables, and the ring. */
#pragma once

#include "maps.h"

#define MAPPING_SEARCH_STEPS 8
#define ROW_SEARCH_STEPS 25
#define SEARCH_EFFORT 4
_Static_assert(1 << (MAPPING_SEARCH_STEPS - 1) == MAX_MAPPINGS, "the search must reach every mapping");

WALK_INLINE bool env_read(struct walk *w, void *to, __u32 size, __u64 from)
{
	w->effort++;
	return bpf_probe_read_user(to, size, (const void *)from) == 0;
}

/* Sets w->mapping to the one that holds w->lookup_pc. Written without branches, for the verifier's sake. */
STEP(find_mapping)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &w->sample.pid);
	__u64 index = 0;

	if (!config)
		return RULE_LATER;
	/* Unused entries start at the highest address that leaves the sign bit clear. */
	UNROLLED for (__u64 step = MAX_MAPPINGS / 2; step; step /= 2)
	{
		__s64 beyond = (__s64)(config->mappings[(index + step) & (MAX_MAPPINGS - 1)].start - 1 -
		                       w->lookup_pc);

		OPAQUE(beyond);
		index += step & (__u64)(beyond >> 63);
		OPAQUE(index);
	}
	w->mapping = config->mappings[index & (MAX_MAPPINGS - 1)];
	if (w->lookup_pc - w->mapping.start < w->mapping.size)
		return RULE_FOUND;

	/* Either code was mapped a moment ago, or a wrong rule gave a stray word as the return address. */
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();

	return w->sample.native_frames && config->exec_pages == BPF_CORE_READ(task, mm, exec_vm)
	               ? RULE_NOT_CODE
	               : RULE_LATER;
}

STEP(search_table)
{
	void *table = bpf_map_lookup_elem(&tables, &w->mapping.table);
	__u64 offset = (__u32)(w->lookup_pc - w->mapping.start + w->mapping.offset);
	__u64 index = offset / UNWIND_PART_SIZE;
	__u32 cell = index < w->mapping.last_part ? index : w->mapping.last_part;
	const volatile __u64 *listed = table ? bpf_map_lookup_elem(table, &cell) : 0;
	const struct unwind_row *row;

	if (!listed)
		return 0;

	/* One load, since user space may be storing this unwind_part. */
	__u64 part = *listed;
	__u64 first_cell = (__u32)part;
	__u64 span = part >> 32;
	__u64 low = first_cell;

	if (!span)
		return 0;
	ROLLED for (int i = 0; i < ROW_SEARCH_STEPS && span > 1; i++)
	{
		__u64 half = span / 2;

		cell = low + half;
		row = bpf_map_lookup_elem(table, &cell);
		if (!row)
			return 0;

		__s64 reached = (__s64)(row->offset - 1ULL - offset);

		OPAQUE(reached);
		low += half & (__u64)(reached >> 63);
		span -= half;
	}
	cell = low;
	row = bpf_map_lookup_elem(table, &cell);
	if (!row)
		return 0;

	__u32 first = first_cell + row->rule_cell;

	UNROLLED for (__u32 i = 0; i < RULE_CELLS; i++)
	{
		cell = first + i;

		const __u64 *word = bpf_map_lookup_elem(table, &cell);

		if (!word)
			return 0;
		((__u64 *)&w->rule)[i] = *word;
	}
	return 1;
}

/* Keyed by file and not by address, the cache serves every process and never goes stale. */
WALK_INLINE __u64 rule_key(const struct walk *w)
{
	return (__u64)w->mapping.table << 32 | (__u32)(w->lookup_pc - w->mapping.start + w->mapping.offset);
}

WALK_INLINE struct cached_rule *cached_rule_for(struct walk *w)
{
	__u64 index = mix(0, rule_key(w)) >> 32;

	OPAQUE(index);
	return &workspace_of(w)->rules[index & (RULE_CACHE_SIZE - 1)];
}

STEP(find_rule)
{
	if (w->lookup_pc - w->mapping.start >= w->mapping.size) {
		int search = RUN(find_mapping, w);

		if (search != RULE_FOUND)
			return search;
	}
	if (w->mapping.table == TABLE_PENDING)
		return RULE_LATER;
	if (w->mapping.table == TABLE_ABSENT) {
		w->rule.kind = RULE_NONE;
		return RULE_FOUND;
	}

	struct cached_rule *cached = cached_rule_for(w);
	__u64 key = rule_key(w);

	if (cached->key != key) {
		w->effort += SEARCH_EFFORT;
		if (!RUN(search_table, w))
			return RULE_LATER;
		cached->key = key;
		cached->rule = w->rule;
	}
	w->rule = cached->rule;
	return RULE_FOUND;
}

WALK_INLINE enum rule_search env_find_rule(struct walk *w)
{
	const struct cached_rule *cached = cached_rule_for(w);

	/* Nearly every frame ends here, and with return thunks a call costs more than this does. */
	if (w->lookup_pc - w->mapping.start < w->mapping.size && cached->key == rule_key(w) &&
	    w->mapping.table != TABLE_PENDING) {
		w->rule = cached->rule;
		return RULE_FOUND;
	}
	return RUN(find_rule, w);
}

WALK_INLINE __u64 *seen_set(__u64 tag)
{
	__u64 index = tag >> 32;

	OPAQUE(index);
	return seen[index & (SEEN_SETS - 1)];
}

WALK_INLINE bool env_knows_tag(struct walk *w, __u64 tag)
{
	const __u64 *set = seen_set(tag);

	(void)w;
	return set[0] == tag || set[1] == tag || set[2] == tag || set[3] == tag;
}

WALK_INLINE void remember_tag(__u64 tag)
{
	__u64 *set = seen_set(tag);

	set[3] = set[2];
	set[2] = set[1];
	set[1] = set[0];
	set[0] = tag;
}

WALK_INLINE void note_file_identity(struct file_identity *identity)
{
	const struct cred *cred = BPF_CORE_READ((const struct task_struct *)bpf_get_current_task(), cred);
	__u32 capabilities = 0;

	bpf_core_read(&capabilities, sizeof(capabilities), &cred->cap_effective);
	identity->may_read_all = capabilities & CAPABILITIES_TO_READ && !BPF_CORE_READ(cred, user_ns, level);
	identity->uid = BPF_CORE_READ(cred, fsuid.val);
	identity->gid = BPF_CORE_READ(cred, fsgid.val);
	identity->group_count = BPF_CORE_READ(cred, group_info, ngroups);
	identity->is_known = true;
}

/* The tag counts as seen only once its event is in the ring, ahead of any sample on any CPU. */
WALK_INLINE void env_send_code(struct walk *w, __u32 bytes)
{
	__u64 size = bytes;

	note_file_identity(&w->code_event.identity);
	/* Calls of a function can be timed only once user space has seen its name. */
	w->urgent |= settings.glances;
	OPAQUE(size);
	if (size <= sizeof(w->code_event) + sizeof(w->code_bytes) &&
	    bpf_ringbuf_output(&ring, &w->code_event, size, BPF_RB_NO_WAKEUP) == 0)
		remember_tag(w->code_event.tag);
}
