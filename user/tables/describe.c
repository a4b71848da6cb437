#include "tables/describe.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/text.h"
#include "reading/origin.h"

#define MOST_IDLE_OWNERS 5

char *describe_amount(const struct reading *reading, u64 value)
{
	if (reading->measure->is_time)
		return time_text((u64)llround(reading_weight_of(reading, value)));
	return reading->measure == &measure_bytes ? bytes_text(value) : mem_format("%" PRIu64, value);
}

char *describe_place(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *file = profile_string(profile, frame->file);
	u32 line = frame->line ? frame->line : frame->first_line;

	if (frame->flags & FRAME_NO_LINE)
		return mem_format("%s:?", file);
	if (*file)
		return line ? mem_format("%s:%u", file, line) : mem_string(file);
	if (frame->kind == FRAME_KERNEL)
		return mem_string("kernel");
	return mem_string(frame->kind == FRAME_NATIVE ? profile_object_name(profile, frame) : "");
}

char *describe_function(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *name = profile_string(profile, frame->name);
	const char *file = profile_string(profile, frame->file);

	if (frame->kind == FRAME_PYTHON && strcmp(name, "<module>") == 0) {
		SCOPED(mem_release) char *module = origin_module(file);

		return *module && *module != '<' ? mem_format("<module %s>", module) : mem_string(name);
	}
	if (frame->kind == FRAME_PYTHON && *file != '<' && origin_is_template(file, name))
		return mem_format(strcmp(name, "root") == 0 ? "<template %s>" : "<template %s> %s",
		                  text_basename(file), name);
	return frame->flags & NOTE_NAMESAKE ? mem_format("%s@%u", name, frame->first_line) : mem_string(name);
}

char *describe_frame(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	SCOPED(mem_release) char *name = describe_function(profile, id);
	SCOPED(mem_release) char *text = profile_frame_text(profile, id);

	return mem_format("%s%s", name, text + strlen(profile_string(profile, frame->name)));
}

char *describe_call(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *file = profile_string(profile, frame->file);
	const char *name = profile_string(profile, frame->name);
	const char *object = profile_object_name(profile, frame);
	const char *local = strstr(name, "<locals>.");

	if (frame->kind == FRAME_NATIVE && frame->flags & FRAME_UNNAMED)
		return mem_string(object);
	if (frame->kind == FRAME_NATIVE && profile->objects.items[frame->object].role == OBJECT_OTHER &&
	    *object)
		return mem_format("%s (%.*s)", name, (int)strcspn(object, "."), object);
	if (frame->kind != FRAME_PYTHON || text_starts_with(name, "import "))
		return mem_string(name);

	SCOPED(mem_release) char *package = origin_package(file);

	for (; local; local = strstr(name, "<locals>."))
		name = local + strlen("<locals>.");
	return mem_format("%s (%s)", name, package);
}

char *describe_name(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *name = profile_string(profile, frame->name);

	if (frame->flags & FRAME_NO_LINE)
		return mem_format("%s:?", name);
	return frame->line ? mem_format("%s:%u", name, frame->line) : mem_string(name);
}

char *describe_container(const struct profile *profile, const struct profile_process *process)
{
	const char *id = profile_string(profile, process->container);
	size_t length = strnlen(id, 12);

	while ((id[length] & 0xc0) == 0x80)
		length--;
	return mem_copy(id, length);
}

char *describe_subject(const struct reading *reading, const struct owner_totals *owners)
{
	const struct profile *profile = reading->profile;

	if (!owners->processes.len)
		return mem_string(reading->idle.weight ? "Only idle threads" : "No samples");

	const struct owner_total *chief = owners->processes.items;

	/* A spawned worker is just "python", and its master has the program's name. */
	vec_for(entry, &owners->processes)
		chief = chief->role == PROCESS_WORKER && entry->role == PROCESS_MASTER ? entry : chief;

	const struct profile_process *first = owner_process(profile, chief);
	SCOPED(mem_release) char *name = owner_process_name(profile, chief);
	const char *python = profile_string(profile, first->python);
	size_t others = owners->processes.len - 1;

	if (!others && !first->pid)
		return mem_string("An unnamed program");
	if (!others)
		return mem_format("%s (pid %u%s%s)", name, first->pid, *python ? ", Python " : "", python);
	vec_for(entry, &owners->processes) {
		const struct profile_process *process = owner_process(profile, entry);

		python = process->python == first->python ? python : "";
		if (process->name != first->name || process->script != first->script)
			return mem_format("%s and %zu other process%s", name, others, others > 1 ? "es" : "");
	}
	return mem_format("%s (%zu processes%s%s)", name, others + 1, *python ? ", Python " : "", python);
}

char *describe_recording(const struct reading *reading)
{
	const struct profile_info *info = &reading->profile->info;
	SCOPED(mem_release) char *duration = time_text(dataset_covered(reading->dataset));
	time_t started = (time_t)(dataset_start(reading->dataset) / NS_PER_S);
	struct tm local;
	char date[64] = "";
	char rate[32] = "";

	if (reading->dataset->text_format && reading->measure->is_event)
		return mem_format("From %s, of %s", reading->dataset->text_format, info->shown.name);
	if (reading->dataset->text_format)
		return mem_format("From %s, in %s", reading->dataset->text_format,
		                  !reading->measure->is_time ? "samples"
		                  : reading->dataset->lacks_mode
		                          ? "time that may be CPU or wall time"
		                          : profile_mode(reading->profile)->phrase + strlen("of "));
	if (localtime_r(&started, &local))
		strftime(date, sizeof(date), "%F %T %Z", &local);
	if (profile_shows_heap(reading->profile))
		return mem_format("%s on %s, a heap that was read in %s", date, info->host, duration);
	if (reading->measure->is_event)
		return mem_format("%s%s%s, %s of %s", date, *info->host ? " on " : "", info->host, duration,
		                  info->shown.name);
	if (describe_knows_gil(reading))
		snprintf(rate, sizeof(rate), " at %.0f Hz", 1e9 / (double)info->period);
	return mem_format("%s%s%s, %s in %s mode%s", date, *info->host ? " on " : "", info->host, duration,
	                  mode_info(info->mode)->name, rate);
}

bool describe_knows_gil(const struct reading *reading)
{
	return mode_has(profile_mode(reading->profile), STATE_RUNNING) && !reading->dataset->text_format &&
	       !reading->measure->is_event;
}

double describe_gil_share(const struct reading *reading, const struct owner_total *entry)
{
	return MIN(1, (double)entry->gil / (double)dataset_covered(reading->dataset));
}

static char *gil_clause(const struct reading *reading, const struct owner_totals *owners)
{
	double most = 0;
	size_t interpreters = 0;

	vec_for(entry, &owners->processes) {
		interpreters += entry->gil || owner_process(reading->profile, entry)->python;
		most = MAX(most, describe_gil_share(reading, entry));
	}
	if (!interpreters || !describe_knows_gil(reading))
		return mem_string("");
	return mem_format("; GIL held %s%.0f%% of the time", interpreters > 1 ? "up to " : "", 100 * most);
}

static char *describe_events(const struct reading *reading)
{
	const struct profile_stream *stream = &reading->profile->info.shown;
	SCOPED(mem_release) char *amount = reading->measure->value_text(reading->weight);
	SCOPED(mem_release) char *samples = text_counted(reading->count, "sample");

	if (profile_shows_heap(reading->profile))
		return mem_format("%s held by Python's objects", amount);
	if (stream->unit == UNIT_BYTES)
		return mem_format("%s of memory first touched, from %s", amount, samples);
	if (reading->count == reading->weight)
		return mem_format("%s of %s, each with its stack", amount, stream->name);
	return mem_format("%s of %s, estimated from %s", amount, stream->name, samples);
}

char *describe_load(const struct reading *reading, const struct owner_totals *owners)
{
	const char *kind = profile_mode(reading->profile)->phrase;
	SCOPED(mem_release) char *time = time_text(reading->weight);
	SCOPED(mem_release) char *gil = gil_clause(reading, owners);

	if (reading->dataset->text_format)
		return reading->measure->value_text(reading->whole);
	if (reading->measure->is_event)
		return describe_events(reading);
	if (reading->dataset->lens.awaiting == AWAITING_ONLY)
		return mem_format("%s of awaiting, by %.1f tasks or greenlets at once", time,
		                  (double)reading->weight / (double)dataset_covered(reading->dataset));
	if (reading->measure == &measure_time) {
		SCOPED(mem_release) char *threads = text_counted(owners->threads.len, "thread");

		return mem_format("%s %s in %s%s", time, kind, threads, gil);
	}

	SCOPED(mem_release) char *samples = text_counted(reading->count, "sample");

	return mem_format("%s %s (%.2f cores) in %s%s", time, kind,
	                  (double)reading->weight / (double)dataset_covered(reading->dataset), samples, gil);
}

char *describe_left_out(const struct reading *reading)
{
	const struct idle_totals *idle = &reading->idle;
	char *text = mem_string("");

	if (idle->weight) {
		SCOPED(mem_release) char *time = time_text(idle->weight);
		SCOPED(mem_release)
		char *threads = idle->threads ? text_counted(idle->threads, "thread") : mem_string("tasks");

		text_append(&text, "Idle, and left out: %s in %s", time, threads);
		for (size_t i = 0; i < MIN(idle->owners.len, MOST_IDLE_OWNERS); i++)
			text_append(&text, "%s%s", i ? ", " : " (",
			            profile_string(reading->profile, idle->owners.items[i].name));
		text_append(&text, "%s); see --show-idle",
		            idle->owners.len > MOST_IDLE_OWNERS ? ", ..." : "");
	}
	if (reading->out_of_focus)
		text_append(&text, "%s--focus keeps %.1f%% of the %s", *text ? ". " : "",
		            percent_of(reading->weight, reading->weight + reading->out_of_focus),
		            reading->measure->noun);
	return text;
}

void describe_warnings(const struct reading *reading, text_vec *warnings)
{
	counters_warn(&reading->profile->counters, dataset_stacks(reading->dataset), false, warnings);
}
