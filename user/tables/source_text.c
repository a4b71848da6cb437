#include "tables/source_text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

/* From a function's first decorator to its "def". */
#define MAX_DECORATION 200

/* What the sampled frames of one file say of it. */
struct evidence {
	const struct profile *profile;
	const char *path;
	const char *source; /* As in a frame. */
	id_vec frames;
	bool is_mixed; /* The frames disagree on `source`. */
	bool is_contained;
	bool has_digest;
	bool is_native;      /* The path is from DWARF, and so of the machine that compiled it. */
	bool has_definition; /* Some frame can be checked against the text. */
	u64 recorded;
};

/* Why a text was not taken, from the least telling reason to the most. */
enum mismatch {
	MISMATCH_UNREADABLE,
	MISMATCH_UNVERIFIED,
	MISMATCH_MODIFIED,
	MISMATCH_DIGEST,
	MISMATCH_DEFINITION,
	MISMATCH_NONE,
};

void source_finder_init(struct source_finder *finder, const struct reading *reading, const char *directory)
{
	enum {
		SAMPLED = 1,
		CONTAINED = 2,
	};
	const struct profile *profile = reading->profile;
	SCOPED(mem_release) u8 *of_stack = mem_alloc(profile->stacks.len, 1);

	*finder = (struct source_finder){.reading = reading, .directory = directory};
	vec_cover(&finder->is_contained, profile->frames.len);
	vec_for(total, &reading->totals) {
		bool is_contained =
		        profile->processes.items[profile->threads.items[total->thread].process].container;

		of_stack[total->stack] |= SAMPLED | is_contained * CONTAINED;
		of_stack[total->related] |= SAMPLED | is_contained * CONTAINED;
	}
	for (size_t id = profile->stacks.len; --id;) {
		of_stack[profile->stacks.items[id].caller] |= of_stack[id];
		finder->is_contained.items[profile->stacks.items[id].frame] |= of_stack[id];
	}
	for (u32 id = 1; id < profile->frames.len; id++) {
		if (finder->is_contained.items[id] && profile->frames.items[id].file)
			vec_push(&finder->frames, id);
		finder->is_contained.items[id] &= CONTAINED;
	}
}

void source_finder_free(struct source_finder *finder)
{
	vec_free(&finder->frames);
	vec_free(&finder->is_contained);
}

void source_free(struct source *source)
{
	text_vec_free(&source->lines);
	free(source->remark);
}

/* Whether one of the first two lines declares Latin-1, or Windows' extension of it (PEP 263). */
static bool is_latin_1(const char *text)
{
	static const char *const names[] = {"*#*coding[:=]*latin[-_]1*", "*#*coding[:=]*latin1*",
	                                    "*#*coding[:=]*8859[-_]1",   "*#*coding[:=]*8859[-_]1[!0-9]*",
	                                    "*#*coding[:=]*1252*",       NULL};
	SCOPED(mem_release)
	char *start = mem_copy(
	        text,
	        MIN((size_t)(strchrnul(text + strcspn(text, "\n") + (strchr(text, '\n') != NULL), '\n') -
	                     text),
	            400));

	for (char *at = start; *at; at++)
		*at = (char)tolower((u8)*at);
	return text_matches_any(start, names);
}

static void split_lines(text_vec *lines, const char *text)
{
	bool widens = is_latin_1(text);
	byte_vec line = {0};

	text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
	while (*text) {
		for (line.len = 0; *text && *text != '\n' && *text != '\r'; text++) {
			if (*text == '\t')
				vec_append(&line, "        ", 8 - line.len % 8);
			else if (widens)
				text_put_code_point(&line, (u8)*text);
			else
				vec_push(&line, (u8)*text);
		}
		vec_push(lines, text_printable((const char *)line.items, line.len));
		text += text_starts_with(text, "\r\n") ? 2 : *text != 0;
	}
	vec_free(&line);
}

static bool is_word_letter(char letter)
{
	return isalnum((u8)letter) || letter == '_' || letter & 0x80;
}

static bool starts_with_word(const char *text, const char *word)
{
	return text_starts_with(text, word) && !is_word_letter(text[strlen(word)]);
}

/* The name that the line defines, with all that follows it; or NULL. */
static const char *defined_by(const char *line)
{
	static const char *const keywords[] = {"def", "class", "type"};

	line += strspn(line, " ");
	if (starts_with_word(line, "async"))
		line += strlen("async") + strspn(line + strlen("async"), " ");
	for (size_t i = 0; i < COUNT(keywords); i++)
		if (text_starts_with(line, keywords[i]) && line[strlen(keywords[i])] == ' ')
			return line + strlen(keywords[i]) + strspn(line + strlen(keywords[i]), " ");
	return NULL;
}

/* The name after "def", or NULL for code that has none. */
static const char *own_name(const struct profile *profile, const struct profile_frame *frame)
{
	const char *name = profile_string(profile, frame->name);

	name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
	return frame->kind == FRAME_PYTHON && is_word_letter(*name) && !strpbrk(name, " >") &&
	                       strcmp(name, "__annotate__") != 0
	               ? name
	               : NULL;
}

static bool is_defined(const text_vec *lines, const struct profile *profile,
                       const struct profile_frame *frame)
{
	const char *name = own_name(profile, frame);
	size_t at = frame->first_line - 1UL;

	if (MAX(frame->line, frame->first_line) > lines->len)
		return false;
	if (frame->first_line && text_ends_with(profile_string(profile, frame->name), "<lambda>"))
		return strstr(lines->items[at], "lambda");
	if (!name)
		return true;
	/* Folded text does not say where a function starts, only that it is no later than the line. */
	if (!frame->first_line) {
		for (at = 0; at < frame->line; at++)
			if (defined_by(lines->items[at]) &&
			    starts_with_word(defined_by(lines->items[at]), name))
				return true;
		return !frame->line;
	}
	if (lines->items[at][strspn(lines->items[at], " ")] == '@')
		while (at + 1 < MIN(lines->len, frame->first_line + MAX_DECORATION) &&
		       !defined_by(lines->items[at]))
			at++;
	return defined_by(lines->items[at]) && starts_with_word(defined_by(lines->items[at]), name);
}

static struct evidence gather(const struct source_finder *finder, u32 file, u32 name)
{
	const struct profile *profile = finder->reading->profile;
	struct evidence e = {.profile = profile,
	                     .path = profile_string(profile, file),
	                     .source = "",
	                     .recorded = finder->reading->dataset->text_format ? UINT64_MAX
	                                                                       : profile->info.ended};

	vec_for(id, &finder->frames) {
		const struct profile_frame *frame = &profile->frames.items[*id];

		/* For a module's own code, which has no definition to check, the file's functions are the
		 * witnesses. */
		if (frame->file != file ||
		    (name && frame->name != name && (frame->source || *profile_string(profile, name) != '<')))
			continue;
		/* A frame that was named before its file had been read has no digest. */
		if (frame->source) {
			e.is_mixed |=
			        *e.source && strcmp(e.source, profile_string(profile, frame->source)) != 0;
			e.source = profile_string(profile, frame->source);
		}
		e.is_contained |= finder->is_contained.items[*id];
		e.has_definition |= own_name(profile, frame) != NULL;
		e.is_native |= frame->kind != FRAME_PYTHON;
		vec_push(&e.frames, *id);
	}
	e.has_digest = !e.is_mixed && strlen(e.source) == sizeof(struct source_digest) - 1;
	return e;
}

static enum mismatch take_text(struct source *source, const struct evidence *e, const char *text)
{
	if (e->has_digest && strcmp(source_digest_of(text, strlen(text)).hex, e->source) != 0)
		return MISMATCH_DIGEST;
	split_lines(&source->lines, text);
	vec_for(id, &e->frames) {
		if (!is_defined(&source->lines, e->profile, &e->profile->frames.items[*id])) {
			text_vec_free(&source->lines);
			return MISMATCH_DEFINITION;
		}
	}
	return MISMATCH_NONE;
}

/* `is_chosen` says that the user has named the tree. Sets *error if the file cannot be read. */
static enum mismatch take_file(struct source *source, const struct evidence *e, const char *path,
                               bool is_chosen, int *error)
{
	SCOPED(source_file_free) struct source_file file;

	*error = -source_file_read(&file, AT_FDCWD, path);
	if (*error)
		return MISMATCH_UNREADABLE;
	if (!e->has_digest && !is_chosen && (e->is_contained || (*path != '/' && !e->has_definition)))
		return MISMATCH_UNVERIFIED;
	/* A checkout's times say nothing of its contents. */
	if (!e->has_digest && !is_chosen && (u64)file.status.stx_mtime.tv_sec > e->recorded / NS_PER_S) {
		if (!e->is_native)
			return MISMATCH_MODIFIED;
		source->remark =
		        mem_format("%s has changed since the recording, so its lines may have moved", path);
	}
	return take_text(source, e, (const char *)file.bytes.items);
}

static char *explain(const struct evidence *e, enum mismatch mismatch, int error)
{
	static const char remedy[] = "name a copy of its tree with --source-dir, or record with --source";
	static const char *const reasons[] = {
	        [MISMATCH_UNVERIFIED] = "may be another file than the one that ran",
	        [MISMATCH_MODIFIED] = "has changed since the recording",
	        [MISMATCH_DIGEST] = "here is not the file that ran",
	        [MISMATCH_DEFINITION] = "does not define the sampled functions at their lines",
	};

	if (mismatch != MISMATCH_UNREADABLE)
		return mem_format("%s %s, so no text is shown; %s", e->path, reasons[mismatch], remedy);
	return mem_format("Cannot read %s: %s; %s", e->path,
	                  error == EINVAL ? "it is not a source file" : strerror(error), remedy);
}

/* Why the file that has the path cannot be believed, whatever is in it; or NULL. */
static const char *distrust(const struct evidence *e)
{
	if (e->is_mixed)
		return "was not the same in all samples, so no text is shown; choose some with --pid, "
		       "--container or --time";
	if (strcmp(e->source, SOURCE_NEWER) == 0)
		return "was written after the process had started, so it may not be what ran; to see it all "
		       "the same, name its tree with --source-dir";
	if (strcmp(e->source, SOURCE_UNREADABLE) == 0)
		return "was no file that could be read while recording; record with --source for notebook "
		       "cells and generated code, or name its tree with --source-dir";
	return NULL;
}

static void search(struct source *source, const struct evidence *e, const char *directory)
{
	const char *stored = e->has_digest ? sources_find(&e->profile->sources, e->source) : NULL;
	enum mismatch best = stored ? take_text(source, e, stored) : MISMATCH_UNREADABLE;
	int error = 0;

	/* Under the directory, ever shorter endings of the path are tried. */
	for (const char *ending = e->path; directory && *ending && best != MISMATCH_NONE;
	     ending = strchrnul(ending + 1, '/')) {
		SCOPED(mem_release) char *candidate = mem_format("%s/%s", directory, ending);
		enum mismatch mismatch = take_file(source, e, candidate, true, &error);

		best = MAX(best, mismatch);
	}
	if (best == MISMATCH_NONE && distrust(e)) {
		source->remark =
		        mem_format("The recording has no digest of %s that could confirm this text", e->path);
	} else if (best == MISMATCH_UNREADABLE && distrust(e)) {
		source->remark = mem_format("%s %s", e->path, distrust(e));
	} else if (best != MISMATCH_NONE) {
		enum mismatch mismatch = distrust(e) ? best : take_file(source, e, e->path, false, &error);

		if (mismatch != MISMATCH_NONE) {
			free(source->remark);
			source->remark = explain(e, MAX(best, mismatch), error);
		}
	}
}

void source_find(struct source *source, const struct source_finder *finder, u32 file, u32 name)
{
	struct evidence e = gather(finder, file, name);

	*source = (struct source){0};
	search(source, &e, finder->directory);
	vec_free(&e.frames);
}
