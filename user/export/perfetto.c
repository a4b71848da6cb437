/* A Perfetto trace: a track for each thread, on which its stacks are nested slices. */
#include <perfetto.pb-c.h>

#include "export/format.h"
#include "export/tracks.h"
#include "tables/describe.h"

enum {
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	STATE_CLEARED = 1,
	NEEDS_STATE = 2,
};

/*
 * Perfetto drops a slice that lies deeper than 512, or than this in older releases, and then takes its end
 * for that of another (SliceTracker::StartSlice).
 */
#define MAX_DEPTH 255

/* The high bits of a track's id. */
enum track_kind {
	TRACK_PROCESS = 1,
	TRACK_THREAD,
	TRACK_REQUESTS,
};

struct encoder {
	struct profile *profile;
	FILE *out;
	byte_vec packed;
	byte_vec is_interned; /* By frame id. */
	bool has_begun;
};

/* Traces of one packet each add up to one trace. */
static void put_packet(struct encoder *e, Perfetto__Packet *packet)
{
	Perfetto__Trace trace = PERFETTO__TRACE__INIT;

	packet->has_sequence = packet->has_sequence_flags = true;
	packet->sequence = 1;
	packet->sequence_flags = e->has_begun ? NEEDS_STATE : STATE_CLEARED;
	e->has_begun = true;
	trace.n_packets = 1;
	trace.packets = &packet;
	vec_reserve(&e->packed, perfetto__trace__get_packed_size(&trace));
	fwrite(e->packed.items, 1, perfetto__trace__pack(&trace, e->packed.items), e->out);
}

static u64 put_track(struct encoder *e, Perfetto__Track *described, enum track_kind kind, u64 number)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	described->has_id = true;
	described->id = number << 2 | kind;
	packet.track = described;
	put_packet(e, &packet);
	return described->id;
}

/* With frame 0, it ends the innermost slice. */
static void put_slice(struct encoder *e, u64 on, u64 time, u32 frame, u32 labels)
{
	const struct profile *profile = e->profile;
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	Perfetto__Event event = PERFETTO__EVENT__INIT;
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Name name = PERFETTO__NAME__INIT;
	Perfetto__Name *names = &name;
	Perfetto__Note notes[PROFILE_MAX_LABELS];
	Perfetto__Note *pointers[PROFILE_MAX_LABELS];

	vec_cover(&e->is_interned, frame);

	SCOPED(mem_release)
	char *text = frame && !e->is_interned.items[frame] ? profile_frame_text(profile, frame) : NULL;

	e->is_interned.items[frame] = true;
	name.has_id = packet.has_time = event.has_type = event.has_track = true;
	name.id = event.name = frame;
	name.text = text;
	interned.n_names = 1;
	interned.names = &names;
	event.has_name = frame != 0;
	event.type = frame ? SLICE_BEGIN : SLICE_END;
	event.track = on;
	event.notes = pointers;
	for (; labels; labels = profile->labels.items[labels].rest) {
		Perfetto__Note *note = pointers[event.n_notes] = &notes[event.n_notes];

		perfetto__note__init(note);
		note->key = (char *)profile_string(profile, profile->labels.items[labels].key);
		note->value = (char *)profile_string(profile, profile->labels.items[labels].value);
		event.n_notes++;
	}
	/* Unix times lose precision in the viewer's numbers, and its own traces count from the boot. */
	packet.time = time - MIN(time, profile->info.clock_offset);
	packet.event = &event;
	packet.interned = text ? &interned : NULL;
	put_packet(e, &packet);
}

/* The innermost frames are left out, since a cut anywhere else would move frames, and so split their slices.
 */
static void unfold_within_limit(struct profile *profile, u32 stack, id_vec *frames)
{
	profile_unfold(profile, stack, frames);
	if (frames->len > MAX_DEPTH) {
		frames->len = MAX_DEPTH;
		vec_last(frames) = profile_add_marker(profile, MARKER_TRUNCATED, NULL);
	}
}

/* Slices of one track may not overlap, so a sample that would is moved later. Every length stays as it is. */
static void put_samples(struct encoder *e, u64 on, const track *samples)
{
	id_vec open = {0};
	id_vec frames = {0};
	u64 now = 0;
	u32 labels = 0;

	vec_for(sample, samples) {
		u64 began = sample->time - MIN(sample->time, sample->weight);
		/* A timer's ticks are a little uneven, and such gaps are no pauses. */
		bool goes_on = began <= now + e->profile->info.period * 3 / 2;
		size_t shared = 0;

		unfold_within_limit(e->profile, sample->stack, &frames);

		size_t limit = MIN(open.len, frames.len - (sample->waits || sample->labels != labels));

		while (goes_on && shared < limit && open.items[shared] == frames.items[shared])
			shared++;
		for (; open.len > shared; open.len--)
			put_slice(e, on, now, 0, 0);
		now = goes_on ? now : began;
		for (size_t i = shared; i < frames.len; i++) {
			put_slice(e, on, now, frames.items[i], i + 1 == frames.len ? sample->labels : 0);
			vec_push(&open, frames.items[i]);
		}
		now += sample->weight;
		labels = sample->labels;
	}
	for (; open.len; open.len--)
		put_slice(e, on, now, 0, 0);
	vec_free(&open);
	vec_free(&frames);
}

static void put_thread(struct encoder *e, const struct owner_total *entry, u64 number, const track *samples)
{
	const struct profile *profile = e->profile;
	const struct profile_thread *own = &profile->threads.items[entry->thread];
	SCOPED(mem_release) char *name = owner_process_name(profile, entry);
	Perfetto__Track outer = PERFETTO__TRACK__INIT;
	Perfetto__Track inner = PERFETTO__TRACK__INIT;
	Perfetto__Process process = PERFETTO__PROCESS__INIT;
	Perfetto__Thread thread = PERFETTO__THREAD__INIT;

	process.has_pid = thread.has_pid = thread.has_tid = inner.has_parent = true;
	process.pid = thread.pid = (s32)owner_process(profile, entry)->pid;
	process.name = name;
	thread.tid = (s32)own->tid;
	thread.name = (char *)profile_thread_name(profile, entry->thread);
	outer.process = &process;
	inner.parent = put_track(e, &outer, TRACK_PROCESS, (u64)process.pid);
	inner.thread = own->task ? NULL : &thread;
	inner.name = own->task ? (char *)profile_string(profile, own->task) : NULL;
	put_samples(e, put_track(e, &inner, TRACK_THREAD, number), samples);
}

static int by_start(const void *left, const void *right)
{
	const struct request *a = left;
	const struct request *b = right;

	return COMPARE(a->ended - a->duration, b->ended - b->duration);
}

struct lane {
	u32 pid;
	u64 track;
	u64 free_at;
};

typedef VEC(struct lane) lane_vec;

/* Requests overlap, so each goes on the first of its process's tracks that is free. */
static struct lane *find_lane(struct encoder *e, lane_vec *lanes, const struct request *request)
{
	u32 pid = e->profile->processes.items[e->profile->threads.items[request->thread].process].pid;
	Perfetto__Track outer = PERFETTO__TRACK__INIT;
	Perfetto__Track inner = PERFETTO__TRACK__INIT;
	Perfetto__Process process = PERFETTO__PROCESS__INIT;

	vec_for(lane, lanes)
		if (lane->pid == pid && lane->free_at <= request->ended - request->duration)
			return lane;
	process.has_pid = inner.has_parent = true;
	process.pid = (s32)pid;
	outer.process = &process;
	inner.parent = put_track(e, &outer, TRACK_PROCESS, pid);
	inner.name = "requests";
	vec_push(lanes, (struct lane){pid, .track = put_track(e, &inner, TRACK_REQUESTS, lanes->len)});
	return &vec_last(lanes);
}

static void put_requests(struct encoder *e, const struct requests *requests)
{
	struct profile *profile = e->profile;
	VEC(struct request) shown = {0};
	lane_vec lanes = {0};

	vec_for(request, &requests->all)
		if (request->counts && (request->frame || request->duration >= QUICK_REQUEST))
			vec_push(&shown, *request);
	vec_sort(&shown, by_start);
	vec_for(request, &shown) {
		struct lane *lane = find_lane(e, &lanes, request);
		const char *name =
		        profile_string(profile, profile_label(profile, request->labels, LABEL_ENDPOINT));

		put_slice(e, lane->track, request->ended - request->duration,
		          profile_add_marker(profile, MARKER_OTHER, name),
		          requests_label(profile, request, 0, DETAIL_TRACE));
		put_slice(e, lane->track, lane->free_at = request->ended, 0, 0);
	}
	vec_free(&shown);
	vec_free(&lanes);
}

static void write_perfetto(const struct reading *reading, struct view_options options, FILE *out)
{
	struct encoder e = {reading->profile, .out = out};
	SCOPED(tracks_free) struct tracks tracks;

	tracks_init(&tracks, reading, options);
	for (size_t i = 0; i < tracks.threads.len; i++)
		put_thread(&e, &tracks.owners.threads.items[i], i, &tracks.threads.items[i]);
	put_requests(&e, &reading->dataset->requests);
	vec_free(&e.packed);
	vec_free(&e.is_interned);
}

const struct format format_perfetto = {
        .name = "perfetto",
        .audience = FOR_PROGRAMS,
        .suffixes = {".perfetto-trace", ".pftrace", ".perfetto"},
        .needs_samples = true,
        .needs_time = true,
        .is_binary = true,
        .write = write_perfetto,
};
