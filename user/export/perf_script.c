/*
 * The text of `perf script`, in the shape that FlameGraph, inferno, speedscope, Firefox Profiler and
 * FlameScope all read. docs/reference/formats.md says which of them needs each rewrite.
 */
#include <inttypes.h>

#include "base/text.h"
#include "export/format.h"

static void replace_each(char *text, const char *from, const char *to)
{
	for (char *at = text; (at = strpbrk(at, from)); at++)
		*at = to[strchr(from, *at) - from];
}

static char *symbol_text(const struct profile *profile, const struct profile_frame *frame)
{
	const char *name = profile_string(profile, frame->name);
	const char *file = profile_string(profile, frame->file);
	char *text;

	if (frame->kind == FRAME_PYTHON)
		text = frame->line ? mem_format("py::%s:%s:%u", name, file, frame->line)
		                   : mem_format("py::%s:%s", name, file);
	else if (frame->line)
		text = mem_format("%s:%s:%u", name, file, frame->line);
	else if (frame->kind == FRAME_MARKER || frame->flags & FRAME_UNNAMED)
		text = mem_string(*name ? name : "[unknown]");
	else
		text = mem_format("%s+0x%x", name, frame->offset);
	replace_each(text, "();", "[]:");
	for (char *at = text; (at = strstr(at, "->"));)
		*at = '~';
	return text;
}

static char *frame_text(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *path = profile_string(profile, profile->objects.items[frame->object].path);
	SCOPED(mem_release) char *symbol = symbol_text(profile, frame);
	SCOPED(mem_release) char *module = NULL;

	/* Readers take a module in brackets for the kernel. */
	if (frame->kind == FRAME_KERNEL)
		module = mem_string("[kernel.kallsyms]");
	else if (frame->kind == FRAME_MARKER || !*path)
		module = mem_string("pyebpf");
	else if (path[0] == '[')
		module = mem_format("%.*s", (int)strcspn(path + 1, "]"), path + 1);
	else
		module = mem_string(path);
	replace_each(module, " ()", "___");
	return mem_format("\t%" PRIx64 " %s (%s)\n", frame->address, symbol, module);
}

static char *thread_text(const struct profile *profile, u32 id, bool python_names)
{
	const struct profile_thread *thread = &profile->threads.items[id];
	const char *name =
	        python_names ? profile_thread_name(profile, id) : profile_string(profile, thread->comm);
	SCOPED(mem_release) char *comm = mem_format("%s%s", name, strlen(name) < 2 ? "__" : "");

	replace_each(comm, " #();:", "_____-");
	return mem_format("%s %u/%u", comm, profile->processes.items[thread->process].pid, thread->tid);
}

static void write_perf_script(const struct reading *reading, struct view_options options, FILE *out)
{
	struct profile *profile = reading->profile;
	const char *event = reading->measure->is_event          ? profile->info.shown.name
	                    : reading->measure == &measure_time ? profile_mode(profile)->name
	                                                        : "cpu-clock";
	bool python_names = options.thread_roots;
	SCOPED(view_free) struct view view;
	VEC(char *) frames = {0};
	VEC(char *) threads = {0};

	/* Each sample's header names its process and thread, and readers make their roots from that. */
	options.process_roots = options.thread_roots = false;
	if (options.granularity != BY_FUNCTION)
		options.granularity = BY_ADDRESS;
	view_init(&view, profile, options);
	vec_for(sample, &reading->dataset->samples) {
		const struct read_total *total = reading_total_of(reading, sample);
		u64 time_us = (sample->time - profile->info.clock_offset) / NS_PER_US;

		if (!total)
			continue;
		vec_cover(&threads, sample->thread);
		if (!threads.items[sample->thread])
			threads.items[sample->thread] = thread_text(profile, sample->thread, python_names);
		fprintf(out, "%s [%03u] %" PRIu64 ".%06" PRIu64 ": %" PRIu64 " %s:\n",
		        threads.items[sample->thread], sample->cpu, time_us / 1000000, time_us % 1000000,
		        sample->weight, event);
		for (u32 at = view_stacks(&view, STACKS_OF(total)); at;
		     at = profile->stacks.items[at].caller) {
			u32 frame = profile->stacks.items[at].frame;

			vec_cover(&frames, frame);
			if (!frames.items[frame])
				frames.items[frame] = frame_text(profile, frame);
			fputs_unlocked(frames.items[frame], out);
		}
		if (putc_unlocked('\n', out) == EOF)
			break;
	}
	vec_for(text, &frames)
		free(*text);
	vec_for(text, &threads)
		free(*text);
	vec_free(&frames);
	vec_free(&threads);
}

const struct format format_perf_script = {
        .name = "perf-script",
        .audience = FOR_PROGRAMS,
        .suffixes = {".perf", ".linux-perf.txt", ".perf-script"},
        .needs_samples = true,
        .write = write_perf_script,
};
