#include "stacks/classes.h"

#include "known/origin_path.h"
#include "python/receiver.h"

#define MAX_CACHED 100000

struct method {
	struct receiver receiver;
	char *defined_in; /* Before 3.11. NULL if it was not found. */
	bool is_sought;
};

/* Where a class is defined. */
struct home {
	u64 name_tag; /* Another class may take its address. */
	char *file;   /* NULL if it was not found. */
	u32 line;
};

void classes_init(struct classes *classes)
{
	*classes = (struct classes){.methods = HASHMAP(u64[2], struct method),
	                            .homes = HASHMAP(u64[2], struct home),
	                            .named = HASHMAP(u64[3], u32)};
}

void classes_free(struct classes *classes)
{
	hashmap_for(struct method, method, &classes->methods)
		free(method->defined_in);
	hashmap_for(struct home, home, &classes->homes)
		free(home->file);
	hashmap_free(&classes->methods);
	hashmap_free(&classes->homes);
	hashmap_free(&classes->named);
}

void classes_inspect(struct classes *classes, const struct target *target, const struct runtime *runtime,
                     u64 tag)
{
	const struct py_code *code = code_cache_find(&target->codes, tag);

	if (!code || !code->name || target->died ||
	    hashmap_find_words(&classes->methods, target->serial, tag))
		return;
	if (classes->methods.len + classes->homes.len > MAX_CACHED)
		classes_free(classes);

	SCOPED(remote_close) struct remote memory = target_memory(target);
	struct method *method = hashmap_put(&classes->methods, (u64[]){target->serial, tag});

	method->receiver = receiver_of(&(struct py_reader){&memory, &runtime->interpreter->table}, code);
}

static void seek_definition(struct method *method, const struct target *target, const struct runtime *runtime,
                            u64 tag, u64 type)
{
	const struct py_code *code = code_cache_find(&target->codes, tag);
	SCOPED(remote_close) struct remote memory = target_memory(target);

	method->is_sought = true;
	if (code && code->name)
		method->defined_in = receiver_defining_class(
		        &(struct py_reader){&memory, &runtime->interpreter->table}, code, type);
}

/* Takes a PY_CLASS entry. */
static const struct home *home_of(struct classes *classes, const struct target *target,
                                  const struct runtime *runtime, const union stack_entry *entry,
                                  const char *name)
{
	struct home *home = hashmap_put(&classes->homes, (u64[]){target->serial, entry[1].python.value});
	SCOPED(remote_close) struct remote memory = target_memory(target);

	if (home->name_tag == entry->python.value)
		return home;
	free(home->file);
	home->name_tag = entry->python.value;
	home->file =
	        receiver_class_file(&(struct py_reader){&memory, &runtime->interpreter->table},
	                            runtime->walk.interpreters, entry[1].python.value, name, &home->line);
	return home;
}

static u32 rename_frame(struct profile *profile, u32 id, const char *class, const char *defined_in,
                        const struct home *home)
{
	struct profile_frame frame = profile->frames.items[id];
	const char *name = profile_string(profile, frame.name);
	SCOPED(mem_release)
	char *shown = mem_format("%s.%s", class, strrchr(name, '.') ? strrchr(name, '.') + 1 : name);
	SCOPED(mem_release)
	char *defined = defined_in ? mem_format("%s.%s", defined_in, name) : mem_string(name);

	frame.name = profile_add_string(profile, shown);
	frame.alias = strcmp(shown, defined) == 0 ? 0 : profile_add_string(profile, defined);
	if (home && home->file && strcmp(home->file, profile_string(profile, frame.file)) != 0) {
		frame.class_file = profile_add_string(profile, home->file);
		frame.class_line = home->line;
	}
	return profile_add_frame(profile, frame);
}

u32 classes_name(struct classes *classes, struct profile *profile, const struct target *target,
                 const struct runtime *runtime, const union stack_entry *entry, const union stack_entry *end,
                 u32 frame)
{
	if (profile->frames.items[frame].kind != FRAME_PYTHON)
		return frame;
	classes_inspect(classes, target, runtime, entry->python.value);
	if (classes->epoch != profile->epoch || classes->named.len > MAX_CACHED)
		hashmap_free(&classes->named);
	classes->epoch = profile->epoch;

	struct method *method = hashmap_find_words(&classes->methods, target->serial, entry->python.value);
	const struct py_code *class = code_cache_find(&target->codes, entry[1].python.value);

	if (!method || !method->receiver.is_steady || method->receiver.flags != entry[1].python.offset ||
	    !class || !class->name)
		return frame;

	u64 type = entry + 2 < end && entry[2].python.kind == PY_CLASS_ADDRESS ? entry[2].python.value : 0;

	if (!method->is_sought && type && !runtime->interpreter->table.walk.has.qualified_names)
		seek_definition(method, target, runtime, entry->python.value, type);

	u32 *named = hashmap_put(&classes->named, (u64[]){frame, entry[1].python.value, type});
	const char *file = profile_string(profile, profile->frames.items[frame].file);

	if (!*named)
		*named = rename_frame(profile, frame, class->name, method->defined_in,
		                      type && origin_of_path(file) != ORIGIN_MINE
		                              ? home_of(classes, target, runtime, entry + 1, class->name)
		                              : NULL);
	return *named;
}
