#include "report/hints.h"

#include "base/text.h"
#include "known/origin_path.h"

/* Less than this share of the time is not worth a line. */
#define LEAST_PERCENT 2
#define MAX_HINTS 3

struct nameless {
	u32 object;
	u32 host; /* Of generated code: the object that called it. */
	u64 value;
};

/* Runtimes that name the code which they generate only when asked, by the files that they live in. */
static const struct {
	const char *const *files;
	const char *setting;
} runtimes[] = {
        {(const char *[]){"libdnnl*", "libmkldnn*", "libonednn*", "libtorch_cpu*", "libtensorflow*",
                          "libopenvino*", NULL},
         "if it is oneDNN's, start the program with ONEDNN_JIT_PROFILE=2"},
        {(const char *[]){"libjvm*", NULL}, "run 'jcmd PID Compiler.perfmap', and record again"},
        {(const char *[]){"libnode*", "libv8*", "libmini_racer*", NULL},
         "give V8 the flag --perf-basic-prof"},
        {(const char *[]){"libcoreclr*", NULL}, "start the program with DOTNET_PerfMapEnabled=1"},
        {(const char *[]){"*wasmtime*", NULL}, "set the profiler of wasmtime's Config to perfmap"},
        {(const char *[]){"libjulia*", NULL}, "start the program with ENABLE_GDBLISTENER=1"},
};

static char *remedy_for_generated(const char *host)
{
	for (size_t i = 0; i < COUNT(runtimes); i++)
		if (text_matches_any(text_basename(host), runtimes[i].files))
			return mem_string(runtimes[i].setting);
	return mem_string("its runtime may have a setting that writes /tmp/perf-PID.map");
}

static char *remedy_for_file(const char *path)
{
	static const char *const debian[] = {"/usr/bin/python[23].*", "*/lib/*-linux-gnu/libpython[23].*",
	                                     "/usr/lib/python[23].*/lib-dynload/*", NULL};
	static const char *const system[] = {"/usr/lib/*", "/lib/*", "/usr/bin/*", "/usr/sbin/*", NULL};
	const char *version = strstr(path, "python");

	if (origin_within_installed(path) && !text_starts_with(path, "/usr/lib"))
		return mem_string("a build of its package that is not stripped would name them");
	if (text_matches_any(path, debian)) {
		version += strlen("python");
		return mem_format("python%.*s-dbg would name them on Debian and Ubuntu",
		                  2 + (int)strspn(version + 2, "0123456789"), version);
	}
	if (text_ends_with(path, "-linux-gnu/libc.so.6") || text_ends_with(path, "-linux-gnu/libm.so.6"))
		return mem_string("libc6-dbg would name them");
	if (text_starts_with(path, "/usr/lib64/"))
		return mem_format("'dnf debuginfo-install %s' would name them", path);
	if (text_matches_any(path, system))
		return mem_format("its debug package would name them ('find-dbgsym-packages %s' on Debian)",
		                  path);
	return mem_string("a build that is not stripped would name them");
}

static bool is_generated(const struct profile *profile, const struct profile_frame *frame)
{
	return frame->flags & FRAME_UNNAMED && strcmp(profile_string(profile, frame->name), "[jit]") == 0;
}

/* The stack's innermost native frame, if that has no name. */
static struct nameless nameless_leaf(const struct profile *profile, u32 stack)
{
	struct nameless found = {0};

	for (; stack && !found.host; stack = profile->stacks.items[stack].caller) {
		const struct profile_frame *frame = profile_leaf(profile, stack);

		if (frame->kind == FRAME_PYTHON)
			break;
		if (frame->kind != FRAME_NATIVE || (found.object && is_generated(profile, frame)))
			continue;
		if (found.object) {
			found.host = frame->object;
			break;
		}
		found.object = frame->flags & FRAME_UNNAMED ? frame->object : 0;
		if (!is_generated(profile, frame))
			break;
	}
	return found;
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(((const struct nameless *)b)->value, ((const struct nameless *)a)->value);
}

static const char *path_of(const struct profile *profile, u32 object)
{
	return profile_string(profile, profile->objects.items[object].path);
}

/* The walk out of generated code often fails, and then the process's other samples must say whose it is. */
static const char *likely_host(const struct profile *profile, u32 host)
{
	for (size_t i = 0; !host && i < COUNT(runtimes); i++)
		for (u32 object = 1; object < profile->objects.len; object++)
			if (text_matches_any(text_basename(path_of(profile, object)), runtimes[i].files))
				return path_of(profile, object);
	return path_of(profile, host);
}

void hints_on_names(struct sheet *sheet, const struct stats *stats)
{
	const struct profile *profile = stats->reading->profile;
	VEC(struct nameless) sums = {0};

	vec_for(stack, &stats->stacks) {
		struct nameless leaf = nameless_leaf(profile, stack->stack);

		vec_cover(&sums, leaf.object);
		if (!leaf.object || cost_is_waiting(stack->cost))
			continue;
		leaf.value = sums.items[leaf.object].value + stack->total->value;
		leaf.host = leaf.host ? leaf.host : sums.items[leaf.object].host;
		sums.items[leaf.object] = leaf;
	}
	vec_sort(&sums, by_value);
	for (size_t i = 0; i < MIN(sums.len, MAX_HINTS); i++) {
		double share = percent_of(sums.items[i].value, stats->whole);
		const char *path = path_of(profile, sums.items[i].object);
		bool is_file = *path == '/' && !text_starts_with(path, "/memfd:");

		if (share < LEAST_PERCENT || strcmp(path, "[vdso]") == 0)
			continue;

		SCOPED(mem_release)
		char *remedy = is_file ? remedy_for_file(path)
		                       : remedy_for_generated(likely_host(profile, sums.items[i].host));

		sheet_paragraph(sheet, STYLE_FAINT,
		                is_file ? mem_format("%.0f%% is in nameless functions of %s; %s.", share,
		                                     text_basename(path), remedy)
		                        : mem_format("%.0f%% is in generated code without names; %s.", share,
		                                     remedy));
	}
	vec_free(&sums);
}
