#include "stacks/file_notes.h"

#include <xxhash.h>

#include "base/text.h"
#include "python/linecache.h"

#define MAX_KNOWN 50000

void file_notes_free(struct file_notes *notes)
{
	hashmap_free(&notes->known);
}

static void take_text(struct file_note *note, const char *text, struct modules *modules,
                      struct profile *profile)
{
	note->source = source_digest_of(text, strlen(text));
	if (modules->options.source == SOURCE_TEXT)
		sources_add(&profile->sources, text, strlen(text));
}

static void ask_linecache(struct file_note *note, struct modules *modules, const struct target *target,
                          const struct runtime *runtime, const char *path, struct profile *profile)
{
	/* All code from exec() has the first name, so linecache's text for it is that of just one piece. */
	static const char *const anonymous[] = {"<string>", "<stdin>", "<frozen *", NULL};

	if (target->died || text_matches_any(path, anonymous))
		return;

	SCOPED(remote_close) struct remote memory = REMOTE(target->pid);
	struct py_reader py = {&memory, &runtime->interpreter->table};
	u64 loaded = py_modules(&py, runtime->walk.interpreters);
	SCOPED(mem_release) char *text = linecache_text(&py, loaded, path);

	if (text) {
		take_text(note, text, modules, profile);
		note->cell = linecache_cell_number(&py, loaded, path);
	}
}

static struct file_note read_note(struct modules *modules, const struct target *target,
                                  const struct runtime *runtime, const char *path, struct profile *profile)
{
	/* With its debugger on, ipykernel writes each cell to the file that it names. */
	static const char *const cells[] = {"*/ipykernel_*/*.py", "*/xpython_*/*.py", NULL};
	SCOPED(source_file_free) struct source_file file = {0};
	bool wants_text = modules->options.source == SOURCE_TEXT;
	struct file_note note = {{SOURCE_UNREADABLE}, 0};

	if (*path == '<' || text_matches_any(path, cells) ||
	    !file_view_read(&target->files, &modules->guard, target->died ? 0 : target->pid, path, &file)) {
		if (wants_text)
			ask_linecache(&note, modules, target, runtime, path, profile);
	} else if (source_file_written(&file) > target->files.started) {
		note.source = (struct source_digest){SOURCE_NEWER};
	} else {
		take_text(&note, (const char *)file.bytes.items, modules, profile);
	}
	return note;
}

struct file_note file_notes_read(struct file_notes *notes, struct modules *modules,
                                 const struct target *target, const struct runtime *runtime, const char *path,
                                 struct profile *profile)
{
	if (modules->options.source == SOURCE_IGNORED)
		return (struct file_note){0};
	if (!notes->known.key_size || notes->known.len > MAX_KNOWN) {
		hashmap_free(&notes->known);
		notes->known = HASHMAP(u64[2], struct file_note);
	}

	struct file_note *note =
	        hashmap_put(&notes->known, (u64[]){target->serial, XXH3_64bits(path, strlen(path))});

	if (!*note->source.hex)
		*note = read_note(modules, target, runtime, path, profile);
	return *note;
}
