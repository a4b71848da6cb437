#include "profile/profile.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/text.h"

/* The index holds id + 1, so that a new key reads as 0. */
#define INTERN(table, entry)                                                                                 \
	({                                                                                                   \
		__auto_type interned_in = (table);                                                           \
		__auto_type interned = &(entry);                                                             \
		u32 *slot = hashmap_put(&interned_in->ids, interned);                                        \
		if (!*slot) {                                                                                \
			vec_push(interned_in, *interned);                                                    \
			*slot = (u32)interned_in->len;                                                       \
		}                                                                                            \
		*slot - 1;                                                                                   \
	})

#define TABLE_FREE(field) (vec_free(&profile->field), hashmap_free(&profile->field.ids))
#define TABLE_SIZE(field)                                                                                    \
	(profile->field.cap * vec_item_size(&profile->field) +                                               \
	 profile->field.ids.cap * (profile->field.ids.key_size + 12UL))

static void add_empty_entries(struct profile *profile)
{
	profile_add_string(profile, "");
	profile_add_object(profile, (struct profile_object){0});
	profile_add_frame(profile, (struct profile_frame){0});
	/* Not in the index, so that no frame can ever make a stack with this id. */
	vec_push(&profile->stacks, (struct profile_stack){0});
	profile_add_process(profile, (struct profile_process){0});
	profile_add_thread(profile, (struct profile_thread){0});
	vec_push(&profile->labels, (struct profile_label){0});
}

void profile_free(struct profile *profile)
{
	vec_for(text, &profile->strings)
		free(*text);
	profile->string_bytes = 0;
	vec_free(&profile->counters);
	vec_free(&profile->streams);
	sources_free(&profile->sources);
	if (profile->traits)
		vec_free(profile->traits);
	free(profile->traits);
	profile->traits = NULL;
	TABLE_FREE(labels);
	TABLE_FREE(strings);
	TABLE_FREE(objects);
	TABLE_FREE(frames);
	TABLE_FREE(stacks);
	TABLE_FREE(processes);
	TABLE_FREE(threads);
}

void profile_init(struct profile *profile)
{
	*profile = (struct profile){
	        .strings.ids = HASHMAP(XXH128_hash_t, u32),
	        .objects.ids = HASHMAP(struct profile_object, u32),
	        .frames.ids = HASHMAP(struct profile_frame, u32),
	        .stacks.ids = HASHMAP(struct profile_stack, u32),
	        .processes.ids = HASHMAP(struct profile_process, u32),
	        .threads.ids = HASHMAP(struct profile_thread, u32),
	        .labels.ids = HASHMAP(struct profile_label, u32),
	        .traits = NEW(traits_vec),
	        .epoch = 1,
	};
	add_empty_entries(profile);
}

void profile_restart(struct profile *profile, struct profile *old)
{
	*old = *profile;
	profile_init(profile);
	profile->info = old->info;
	profile->epoch = old->epoch + 1;
	vec_append(&profile->counters, old->counters.items, old->counters.len);
	vec_append(&profile->streams, old->streams.items, old->streams.len);
	profile->sources = old->sources;
	old->sources = (struct sources){0};
}

size_t profile_size(const struct profile *profile)
{
	return profile->string_bytes + TABLE_SIZE(strings) + TABLE_SIZE(objects) + TABLE_SIZE(frames) +
	       TABLE_SIZE(stacks) + TABLE_SIZE(processes) + TABLE_SIZE(threads) + TABLE_SIZE(labels);
}

u32 profile_add_bytes(struct profile *profile, const char *text, size_t size)
{
	SCOPED(mem_release) char *clean = text_printable(text, MIN(size, PROFILE_MAX_STRING + 4));
	size_t length = strlen(clean);

	if (length > PROFILE_MAX_STRING) {
		for (length = PROFILE_MAX_STRING - 3; (clean[length] & 0xc0) == 0x80;)
			length--;
		memcpy(clean + length, "...", 4);
		length += 3;
	}

	XXH128_hash_t digest = XXH3_128bits(clean, length);
	u32 *slot = hashmap_put(&profile->strings.ids, &digest);

	if (!*slot) {
		vec_push(&profile->strings, mem_string(clean));
		profile->string_bytes += length + 1;
		*slot = (u32)profile->strings.len;
	}
	return *slot - 1;
}

u32 profile_add_string(struct profile *profile, const char *text)
{
	return profile_add_bytes(profile, text ? text : "", text ? strlen(text) : 0);
}

u32 profile_add_object(struct profile *profile, struct profile_object object)
{
	return INTERN(&profile->objects, object);
}

u32 profile_add_frame(struct profile *profile, struct profile_frame frame)
{
	return INTERN(&profile->frames, frame);
}

u32 profile_add_marker(struct profile *profile, enum marker_kind kind, const char *text)
{
	const struct marker_info *info = marker_info(kind);
	u32 name = profile_add_string(profile, text ? text : info->text);

	return profile_add_frame(profile, (struct profile_frame){.kind = FRAME_MARKER,
	                                                         .marker = kind,
	                                                         .name = name,
	                                                         .flags = info->is_cut ? FRAME_CUT : 0});
}

/* A stack that directly follows its caller in the table is found there. Most do, and need no index entry. */
u32 profile_add_stack(struct profile *profile, u32 caller, u32 frame)
{
	struct profile_stack stack = {.caller = caller, .frame = frame};
	u64 key;

	if (caller + 1 == profile->stacks.len)
		vec_push(&profile->stacks, stack);
	if (memcmp(&profile->stacks.items[caller + 1], &stack, sizeof(stack)) == 0)
		return caller + 1;
	memcpy(&key, &stack, sizeof(key));

	const u32 *known = hashmap_find_words(&profile->stacks.ids, key, key);

	return known ? *known - 1 : INTERN(&profile->stacks, stack);
}

u32 profile_join(struct profile *profile, u32 outer, u32 marker, u32 inner)
{
	id_vec frames = {0};

	profile_unfold(profile, outer, &frames);

	size_t room = PROFILE_MAX_DEPTH - MIN(frames.len + 1, PROFILE_MAX_DEPTH);
	u32 stack = profile_add_stack(profile, outer, marker);

	profile_unfold(profile, inner, &frames);
	for (size_t i = frames.len - MIN(frames.len, room); i < frames.len; i++)
		stack = profile_add_stack(profile, stack, frames.items[i]);
	vec_free(&frames);
	return stack;
}

u32 profile_flatten(struct profile *profile, u32 stack, enum related_role role, u32 related)
{
	if (role == ROLE_POOL_CALLER && marker_hands_on(profile_leaf(profile, related)->marker))
		return profile_join(profile, profile->stacks.items[related].caller,
		                    profile->stacks.items[related].frame, stack);
	if (role == ROLE_POOL_CALLER)
		return profile_join(profile, related, profile_add_marker(profile, MARKER_POOL, NULL), stack);
	return role ? profile_join(profile, stack, profile_add_marker(profile, role_marker(role), NULL),
	                           related)
	            : stack;
}

u32 profile_add_process(struct profile *profile, struct profile_process process)
{
	return INTERN(&profile->processes, process);
}

u32 profile_add_thread(struct profile *profile, struct profile_thread thread)
{
	return INTERN(&profile->threads, thread);
}

u32 profile_add_label(struct profile *profile, struct profile_label label)
{
	return INTERN(&profile->labels, label);
}

static u32 add_label(struct profile *profile, u32 rest, const char *key, const char *value)
{
	u32 name = profile_add_string(profile, key);

	return profile_add_label(profile,
	                         (struct profile_label){rest, name, profile_add_string(profile, value)});
}

u32 profile_add_wait(struct profile *profile, const char *kind, const char *peer)
{
	u32 labels = add_label(profile, 0, LABEL_WAIT, kind);

	return peer ? add_label(profile, labels, LABEL_PEER, peer) : labels;
}

u16 profile_add_stream(struct profile *profile, struct profile_stream stream)
{
	vec_for(known, &profile->streams)
		if (memcmp(known, &stream, sizeof(stream)) == 0)
			return (u16)(known - profile->streams.items);
	vec_push(&profile->streams, stream);
	return (u16)(profile->streams.len - 1);
}

/* In a timed mode a tick stands for all that its thread has run since the last one. */
u16 profile_add_timer(struct profile *profile, u64 period, enum profile_mode mode)
{
	return profile_add_stream(
	        profile,
	        (struct profile_stream){period, UNIT_TIME,
	                                mode_info(mode)->is_timed ? SHAPE_SPANS : SHAPE_POINTS, "cpu-clock"});
}

u16 profile_add_scheduler(struct profile *profile)
{
	return profile_add_stream(profile, (struct profile_stream){0, UNIT_TIME, SHAPE_SPANS, "scheduler"});
}

u16 profile_add_awaits(struct profile *profile)
{
	return profile_add_stream(profile,
	                          (struct profile_stream){0, UNIT_TIME, SHAPE_POINTS, STREAM_AWAITS});
}

void profile_unfold(const struct profile *profile, u32 stack, id_vec *frames)
{
	size_t depth = 0;

	for (u32 at = stack; at; at = profile->stacks.items[at].caller)
		depth++;
	vec_reserve(frames, depth);
	frames->len = depth;
	for (u32 at = stack; depth; at = profile->stacks.items[at].caller)
		frames->items[--depth] = profile->stacks.items[at].frame;
}

const char *profile_thread_name(const struct profile *profile, u32 thread)
{
	const struct profile_thread *entry = &profile->threads.items[thread];

	return profile_string(profile, entry->python_name ? entry->python_name : entry->comm);
}

const char *profile_object_name(const struct profile *profile, const struct profile_frame *frame)
{
	return text_basename(profile_string(profile, profile->objects.items[frame->object].path));
}

char *profile_frame_text(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *name = profile_string(profile, frame->name);
	const char *file = profile_string(profile, frame->file);

	if (frame->kind == FRAME_KERNEL)
		return mem_format("%s_[k]", name);
	if (frame->kind == FRAME_PYTHON)
		return frame->line ? mem_format("%s (%s:%u)", name, file, frame->line)
		                   : mem_format("%s (%s)", name, file);
	if (frame->kind == FRAME_MARKER || !frame->object)
		return mem_string(name);
	if (frame->line)
		return mem_format("%s (%s %s:%u)", name, profile_object_name(profile, frame), file,
		                  frame->line);
	return mem_format("%s (%s)", name, profile_object_name(profile, frame));
}
