/* A Perfetto trace: a track for each thread, on which its stacks are nested slices. */
#include <perfetto.pb-c.h>

#include "analysis/describe.h"
#include "export/format.h"
#include "export/tracks.h"

enum {
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	STATE_CLEARED = 1,
	NEEDS_STATE = 2,
};

/* The high bits of a track's id. */
enum track_kind {
	TRACK_PROCESS = 1,
	TRACK_THREAD,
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

		profile_unfold(e->profile, sample->stack, &frames);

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

static void write_perfetto(struct dataset *dataset, struct view_options options, FILE *out)
{
	struct encoder e = {&dataset->profile, .out = out};
	SCOPED(tracks_free) struct tracks tracks;

	tracks_init(&tracks, dataset, options);
	for (size_t i = 0; i < tracks.threads.len; i++)
		put_thread(&e, &tracks.owners.threads.items[i], i, &tracks.threads.items[i]);
	vec_free(&e.packed);
	vec_free(&e.is_interned);
}

const struct format format_perfetto = {
        .name = "perfetto",
        .suffixes = {".perfetto-trace", ".pftrace", ".perfetto"},
        .needs_samples = true,
        .is_binary = true,
        .write = write_perfetto,
};
