#include "analysis/describe.h"

#include <inttypes.h>
#include <time.h>

#include "analysis/idle.h"
#include "analysis/origin.h"
#include "base/text.h"

char *describe_time(double nanoseconds)
{
	bool seconds = nanoseconds >= 999.5e6;
	bool milliseconds = nanoseconds >= 999.5e3;
	double number = nanoseconds / (seconds ? 1e9 : milliseconds ? 1e6 : 1e3);

	if (nanoseconds <= 0)
		return mem_string("0 s");
	return mem_format("%.*f %s", (number < 99.95) + (number < 9.995), number,
	                  seconds        ? "s"
	                  : milliseconds ? "ms"
	                                 : "us");
}

char *describe_bytes(u64 bytes)
{
	int power = bytes >= 1000U << 20 ? 3 : bytes >= 1000U << 10 ? 2 : 1;
	double number = (double)bytes / (double)(1U << 10 * power);

	return mem_format("%.*f %ciB", (number < 99.95) + (number < 9.995), number, " KMG"[power]);
}

char *describe_count(const struct profile_stream *stream, u64 amount)
{
	return stream->unit == UNIT_BYTES ? describe_bytes(amount) : text_counted(amount, "event");
}

const char *describe_measure(const struct dataset *dataset)
{
	if (!dataset_counts(dataset))
		return "time";
	return dataset->profile.info.shown.unit == UNIT_BYTES ? "size" : "count";
}

char *describe_value(const struct dataset *dataset, u64 value)
{
	if (dataset_counts(dataset))
		return describe_count(&dataset->profile.info.shown, value);
	return dataset_is_timed(dataset) ? describe_time((double)value) : text_counted(value, "sample");
}

char *describe_amount(const struct dataset *dataset, u64 value)
{
	if (dataset->profile.info.shown.unit == UNIT_BYTES)
		return describe_bytes(value);
	return dataset_knows_time(dataset) ? describe_time(dataset_time_of(dataset, value))
	                                   : mem_format("%" PRIu64, value);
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

char *describe_subject(const struct dataset *dataset, const struct owner_totals *owners)
{
	const struct profile *profile = &dataset->profile;

	if (!owners->processes.len)
		return mem_string(dataset->idle.count ? "Only idle threads" : "No samples");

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

		if (process->name != first->name || process->script != first->script)
			return mem_format("%s and %zu other process%s", name, others, others > 1 ? "es" : "");
	}
	return mem_format("%s (%zu processes%s%s)", name, others + 1, *python ? ", Python " : "", python);
}

char *describe_recording(const struct dataset *dataset)
{
	const struct profile_info *info = &dataset->profile.info;
	SCOPED(mem_release) char *duration = describe_time((double)dataset_covered(dataset));
	time_t started = (time_t)(dataset_start(dataset) / NS_PER_S);
	struct tm local;
	char date[64] = "";
	char rate[32] = "";

	if (dataset->is_folded)
		return mem_format("Folded stacks, read as %s",
		                  dataset_is_timed(dataset) ? "microseconds" : "counts of samples");
	if (localtime_r(&started, &local))
		strftime(date, sizeof(date), "%F %T %Z", &local);
	if (dataset_counts(dataset))
		return mem_format("%s%s%s, %s of %s", date, *info->host ? " on " : "", info->host, duration,
		                  info->shown.name);
	if (describe_knows_gil(dataset))
		snprintf(rate, sizeof(rate), " at %.0f Hz", 1e9 / (double)info->period);
	return mem_format("%s%s%s, %s in %s mode%s", date, *info->host ? " on " : "", info->host, duration,
	                  mode_info(info->mode)->name, rate);
}

bool describe_knows_gil(const struct dataset *dataset)
{
	return mode_has(profile_mode(&dataset->profile), STATE_RUNNING) && !dataset->is_folded &&
	       !dataset_counts(dataset);
}

double describe_gil_share(const struct dataset *dataset, const struct owner_total *entry)
{
	return MIN(1, (double)entry->gil / (double)dataset_covered(dataset));
}

static char *gil_clause(const struct dataset *dataset, const struct owner_totals *owners)
{
	double most = 0;
	size_t interpreters = 0;

	vec_for(entry, &owners->processes) {
		interpreters += entry->gil || owner_process(&dataset->profile, entry)->python;
		most = MAX(most, describe_gil_share(dataset, entry));
	}
	if (!interpreters || !describe_knows_gil(dataset))
		return mem_string("");
	return mem_format("; GIL held %s%.0f%% of the time", interpreters > 1 ? "up to " : "", 100 * most);
}

static char *describe_events(const struct dataset *dataset)
{
	const struct profile_stream *stream = &dataset->profile.info.shown;
	SCOPED(mem_release) char *amount = describe_count(stream, dataset->weight);
	SCOPED(mem_release) char *samples = text_counted(dataset->count, "sample");

	if (stream->unit == UNIT_BYTES)
		return mem_format("%s of memory first touched, from %s", amount, samples);
	if (dataset->count == dataset->weight)
		return mem_format("%s of %s, each with its stack", amount, stream->name);
	return mem_format("%s of %s, estimated from %s", amount, stream->name, samples);
}

char *describe_load(const struct dataset *dataset, const struct owner_totals *owners)
{
	const char *kind = profile_mode(&dataset->profile)->phrase;
	SCOPED(mem_release) char *time = describe_time((double)dataset->weight);
	SCOPED(mem_release) char *gil = gil_clause(dataset, owners);

	if (dataset->is_folded)
		return describe_value(dataset, dataset_whole(dataset));
	if (dataset_counts(dataset))
		return describe_events(dataset);
	if (dataset->lens.awaiting == AWAITING_ONLY)
		return mem_format("%s of awaiting, by %.1f tasks or greenlets at once", time,
		                  (double)dataset->weight / (double)dataset_covered(dataset));
	if (dataset_is_timed(dataset)) {
		SCOPED(mem_release) char *threads = text_counted(owners->threads.len, "thread");

		return mem_format("%s %s in %s%s", time, kind, threads, gil);
	}

	SCOPED(mem_release) char *samples = text_counted(dataset->count, "sample");

	return mem_format("%s %s (%.2f cores) in %s%s", time, kind,
	                  (double)dataset->weight / (double)dataset_covered(dataset), samples, gil);
}

char *describe_left_out(const struct dataset *dataset)
{
	const struct idle_totals *idle = &dataset->idle;
	char *text = mem_string("");
	u64 awaited = 0;

	vec_for(total, &dataset->totals)
		if (dataset->lens.awaiting == AWAITING_TOO &&
		    dataset->profile.threads.items[total->thread].task)
			awaited += total->weight;
	if (idle->weight) {
		SCOPED(mem_release) char *time = describe_time((double)idle->weight);
		SCOPED(mem_release) char *threads = text_counted(idle->threads, "thread");
		int named = 0;

		text_append(&text, "Idle, and left out: %s in %s", time, threads);
		for (enum idle_kind kind = 0; kind < IDLE_KIND_COUNT; kind++)
			if (idle->by_kind[kind])
				text_append(&text, "%s%s", named++ ? ", " : " (", idle_name(kind));
		text_append(&text, "); see --show-idle");
	}
	if (awaited) {
		SCOPED(mem_release) char *time = describe_time((double)awaited);

		text_append(&text,
		            "%sOf the whole, %s is the waiting of tasks, under [awaiting]; see --no-awaiting",
		            *text ? ". " : "", time);
	}
	if (dataset->out_of_focus)
		text_append(&text, "%s--focus keeps %.1f%% of the time", *text ? ". " : "",
		            percent_of(dataset->weight + idle->weight,
		                       dataset->weight + idle->weight + dataset->out_of_focus));
	return text;
}

void describe_warnings(const struct dataset *dataset, text_vec *warnings)
{
	counters_warn(&dataset->profile.counters, dataset_stacks(dataset), false, warnings);
}
