/* speedscope's own JSON: a "sampled" profile for each thread, in order of time, weighted in nanoseconds. */
#include "base/json.h"
#include "export/format.h"
#include "export/subset.h"
#include "export/tracks.h"
#include "tables/describe.h"

/* speedscope has no gaps between samples, so a run of one stack may as well be one sample. */
static void join_runs(track *samples)
{
	size_t kept = 0;

	vec_for(sample, samples) {
		if (kept && samples->items[kept - 1].stack == sample->stack)
			samples->items[kept - 1].weight += sample->weight;
		else
			samples->items[kept++] = *sample;
	}
	samples->len = kept;
}

static void write_track(yajl_gen json, const struct profile *profile, const char *name, const track *samples,
                        struct subset *used)
{
	static const char *const units[] = {
	        [UNIT_TIME] = "nanoseconds", [UNIT_COUNT] = "none", [UNIT_BYTES] = "bytes"};
	id_vec frames = {0};
	u64 end = 0;

	yajl_gen_map_open(json);
	json_put_string(json, "type", "sampled");
	json_put_string(json, "name", name);
	json_put_string(json, "unit", units[profile->info.shown.unit % COUNT(units)]);
	json_put_array(json, "samples");
	vec_for(sample, samples) {
		profile_unfold(profile, sample->stack, &frames);
		yajl_gen_array_open(json);
		vec_for(frame, &frames)
			yajl_gen_integer(json, subset_add(used, *frame));
		yajl_gen_array_close(json);
	}
	yajl_gen_array_close(json);
	json_put_array(json, "weights");
	vec_for(sample, samples) {
		yajl_gen_integer(json, (s64)sample->weight);
		end += sample->weight;
	}
	yajl_gen_array_close(json);
	json_put_int(json, "startValue", 0);
	json_put_int(json, "endValue", (s64)end);
	yajl_gen_map_close(json);
	vec_free(&frames);
}

static void write_frame(yajl_gen json, const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	u32 file = frame->file ? frame->file : profile->objects.items[frame->object].path;
	SCOPED(mem_release)
	char *name =
	        frame->kind == FRAME_KERNEL ? profile_frame_text(profile, id) : describe_name(profile, id);

	yajl_gen_map_open(json);
	json_put_string(json, "name", name);
	if (file)
		json_put_string(json, "file", profile_string(profile, file));
	if (frame->line || frame->first_line)
		json_put_int(json, "line", frame->line ? frame->line : frame->first_line);
	yajl_gen_map_close(json);
}

static void write_speedscope(const struct reading *reading, struct view_options options, FILE *out)
{
	const struct profile *profile = reading->profile;
	SCOPED(subset_free) struct subset frames = {0};
	SCOPED(tracks_free) struct tracks tracks;
	yajl_gen json = json_open(out, false);

	tracks_init(&tracks, reading, options);

	SCOPED(mem_release) char *subject = describe_subject(reading, &tracks.owners);

	yajl_gen_map_open(json);
	json_put_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_put_string(json, "exporter", "pyebpf@" PYEBPF_VERSION);
	json_put_string(json, "name", subject);
	json_put_array(json, "profiles");
	for (size_t i = 0; i < tracks.threads.len; i++) {
		const struct owner_total *entry = &tracks.owners.threads.items[i];
		SCOPED(mem_release) char *process = owner_process_name(profile, entry);
		SCOPED(mem_release)
		char *name = mem_format(
		        "%s: %s (%u/%u)%s%s", process, profile_thread_name(profile, entry->thread),
		        owner_process(profile, entry)->pid, profile->threads.items[entry->thread].tid,
		        reading->measure->is_event ? ", " : "", profile->info.shown.name);

		join_runs(&tracks.threads.items[i]);
		write_track(json, profile, name, &tracks.threads.items[i], &frames);
	}
	if (!tracks.threads.len) /* It refuses a file without a profile. */
		write_track(json, profile, subject, &(track){0}, &frames);
	yajl_gen_array_close(json);
	json_put_map(json, "shared");
	json_put_array(json, "frames");
	vec_for(frame, &frames.ids)
		write_frame(json, profile, *frame);
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
	yajl_gen_map_close(json);
	json_close(json);
	putc('\n', out);
}

const struct format format_speedscope = {
        .name = "speedscope",
        .audience = FOR_PROGRAMS,
        .suffixes = {".speedscope.json", ".speedscope"},
        .needs_samples = true,
        .write = write_speedscope,
};
