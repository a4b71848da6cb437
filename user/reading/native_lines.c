#include "reading/native_lines.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/text.h"
#include "naming/demangle.h"

/* A gil-wait stack is two of these, and must still fit in a capture. */
#define MAX_EXPANDED_DEPTH (PROFILE_MAX_DEPTH / 2 - 8)
#define MAX_LISTED 8

enum outcome {
	HAS_LINES,
	NO_DWARF,
	NO_BUILD_ID,
	OTHER_BUILD,
	NOT_HERE,
	OUTCOME_COUNT,
};

/* One file's native frames. Its object has an entry for each role that it has had. */
struct build {
	struct profile_object object;
	enum outcome outcome;
	id_vec frames;
};

typedef VEC(struct build) build_vec;

void native_lines_free(struct native_lines *native)
{
	vec_free(&native->chains);
}

static u32 add_path(struct profile *profile, const struct source_frame *source)
{
	/* A directory that is itself relative was rewritten for a reproducible build, and leads nowhere. */
	if (!source->file || source->file[0] == '/' || !source->directory || source->directory[0] != '/')
		return profile_add_string(profile, source->file);

	SCOPED(mem_release) char *path = mem_format("%s/%s", source->directory, source->file);

	return profile_add_string(profile, path);
}

void native_lines_learn(struct native_lines *native, struct profile *profile, u32 id,
                        struct source_lines *lines)
{
	struct profile_frame frame = profile->frames.items[id];
	source_frames sources = {0};
	u32 chain = 0;

	source_lines_find(lines, frame.address, &sources);
	vec_for(source, &sources) {
		if (chain) {
			SCOPED(mem_release)
			char *name = demangle(source->symbol ? source->symbol : "[inlined]");

			frame.name = profile_add_string(profile, name);
			frame.flags = FRAME_INLINED;
			frame.alias = 0;
		}
		frame.file = source->line ? add_path(profile, source) : 0;
		frame.line = frame.file ? source->line : 0;
		chain = profile_add_stack(profile, chain, profile_add_frame(profile, frame));
	}
	vec_free(&sources);
	vec_cover(&native->chains, id);
	native->chains.items[id] = chain;
}

u32 native_lines_apply(const struct native_lines *native, struct profile *profile, u32 stack)
{
	id_vec frames = {0};
	id_vec links = {0};
	u32 result = 0;

	profile_unfold(profile, stack, &frames);

	size_t depth = frames.len;

	vec_for(frame, &frames) {
		profile_unfold(profile, *frame < native->chains.len ? native->chains.items[*frame] : 0,
		               &links);
		if (!links.len || depth + links.len - 1 > MAX_EXPANDED_DEPTH) {
			result = profile_add_stack(profile, result, *frame);
			continue;
		}
		depth += links.len - 1;
		vec_for(link, &links)
			result = profile_add_stack(profile, result, *link);
	}
	vec_free(&frames);
	vec_free(&links);
	return result;
}

static void builds_free(build_vec *builds)
{
	vec_for(build, builds)
		vec_free(&build->frames);
	vec_free(builds);
}

static void list_builds(const struct profile *profile, build_vec *builds)
{
	SCOPED(hashmap_free) struct hashmap positions = HASHMAP(struct profile_object, u32);

	for (u32 id = 0; id < profile->frames.len; id++) {
		const struct profile_frame *frame = &profile->frames.items[id];
		struct profile_object object = profile->objects.items[frame->object];

		if (frame->kind != FRAME_NATIVE || profile_string(profile, object.path)[0] != '/')
			continue;
		object.role = OBJECT_OTHER;

		u32 *position = hashmap_put(&positions, &object);

		if (!*position) {
			vec_push(builds, (struct build){.object = object, .outcome = NO_DWARF});
			*position = (u32)builds->len;
		}
		vec_cover(builds, *position - 1);

		struct build *build = &builds->items[*position - 1];

		vec_push(&build->frames, id);
		if (frame->line)
			build->outcome = HAS_LINES;
	}
}

static void warn_of(const struct profile *profile, const build_vec *builds)
{
	static const char *const reasons[OUTCOME_COUNT] = {
	        [NO_DWARF] = "no DWARF that we can read; install debug packages, or build with -g",
	        [NO_BUILD_ID] = "no build id to match; use 'pyebpf record --native-lines'",
	        [OTHER_BUILD] = "another build is here; use 'pyebpf record --native-lines'",
	        [NOT_HERE] = "cannot be opened here; use 'pyebpf record --native-lines'",
	};

	for (enum outcome outcome = NO_DWARF; outcome < OUTCOME_COUNT; outcome++) {
		char paths[1600] = "";
		size_t count = 0;

		vec_for(build, builds) {
			size_t used = strlen(paths);

			if (build->outcome == outcome && count++ < MAX_LISTED)
				snprintf(paths + used, sizeof(paths) - used, "%s%s", used ? ", " : "",
				         profile_string(profile, build->object.path));
		}
		if (count > MAX_LISTED)
			notice_once("warning: no native lines for %s and %zu more: %s", paths,
			            count - MAX_LISTED, reasons[outcome]);
		else if (count)
			notice_once("warning: no native lines for %s: %s", paths, reasons[outcome]);
	}
}

void native_lines_warn(const struct profile *profile)
{
	SCOPED(builds_free) build_vec builds = {0};

	list_builds(profile, &builds);
	warn_of(profile, &builds);
}

/* Where the file is missing or is another build, a debug file may still be found by its build id. */
static enum outcome learn_locally(struct native_lines *native, struct profile *profile,
                                  const struct build *build)
{
	const char *path = profile_string(profile, build->object.path);
	const char *build_id = profile_string(profile, build->object.build_id);
	size_t digits = strlen(build_id);
	SCOPED(fd_release) int root = open("/", O_PATH | O_CLOEXEC);
	SCOPED(image_close) struct image image = IMAGE_CLOSED;
	enum outcome failure = NO_DWARF;

	if (digits < 4 || digits >= sizeof(image.build_id) || strspn(build_id, "0123456789abcdef") != digits)
		return NO_BUILD_ID;
	if (!image_open(&image, file_open_regular(path)))
		failure = NOT_HERE;
	else if (strcmp(image.build_id, build_id) != 0)
		failure = OTHER_BUILD;
	if (failure != NO_DWARF) {
		image_close(&image);
		memcpy(image.build_id, build_id, digits + 1);
	}

	struct source_lines *lines = source_lines_open(&image, root, path);

	if (!lines)
		return failure;
	vec_for(frame, &build->frames)
		native_lines_learn(native, profile, *frame, lines);
	source_lines_free(lines);
	return HAS_LINES;
}

void native_lines_learn_all(struct native_lines *native, struct profile *profile)
{
	SCOPED(builds_free) build_vec builds = {0};

	list_builds(profile, &builds);
	vec_for(build, &builds)
		if (build->outcome != HAS_LINES)
			build->outcome = learn_locally(native, profile, build);
	warn_of(profile, &builds);
}
