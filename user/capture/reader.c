#include "capture/capture.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/text.h"

#define MAX_COUNTERS 256

struct reader {
	struct profile *profile;
	sample_fn *visit;
	void *context;
	/* From the file's ids to the profile's. */
	id_vec strings, objects, frames, stacks, processes, threads;
	id_vec depths; /* Of each of the file's stacks. */
	struct profile_info info;
	u64 last_time_us;
	bool has_info;
	bool ended;
};

static void clear_ids(struct reader *r)
{
	id_vec *tables[] = {&r->strings,   &r->objects, &r->frames, &r->stacks,
	                    &r->processes, &r->threads, &r->depths};

	for (size_t i = 0; i < COUNT(tables); i++) {
		vec_free(tables[i]);
		vec_cover(tables[i], 0);
	}
}

static void reader_free(struct reader *r)
{
	id_vec *tables[] = {&r->strings,   &r->objects, &r->frames, &r->stacks,
	                    &r->processes, &r->threads, &r->depths};

	for (size_t i = 0; i < COUNT(tables); i++)
		vec_free(tables[i]);
}

static u32 read_below(struct cursor *in, u64 limit)
{
	u64 value = cursor_uleb(in);

	if (value < limit)
		return (u32)value;
	in->failed = true;
	return 0;
}

static u32 read_u32(struct cursor *in)
{
	return read_below(in, 1ULL << 32);
}

static u32 read_id(struct cursor *in, const id_vec *ids)
{
	return ids->items[read_below(in, ids->len)];
}

static char *read_text(struct cursor *in)
{
	return text_printable((const char *)in->at, MIN(in->left, 256));
}

static void read_info(struct reader *r, struct cursor *in)
{
	r->info.mode = read_below(in, MODE_COUNT);
	r->info.period = cursor_uleb(in);
	r->info.started = r->info.ended = cursor_uleb(in);
	r->info.clock_offset = cursor_uleb(in);

	SCOPED(mem_release) char *host = read_text(in);

	if (strlen(host) < sizeof(r->info.host))
		snprintf(r->info.host, sizeof(r->info.host), "%s", host);
	r->last_time_us = r->info.started / NS_PER_US;
	in->failed |= r->has_info || !r->info.period;
	r->has_info = true;
	if (!in->failed && !r->profile->info.period)
		r->profile->info = r->info;
}

static void read_object(struct reader *r, struct cursor *in)
{
	struct profile_object object;

	object.path = read_id(in, &r->strings);
	object.build_id = read_id(in, &r->strings);
	object.role = read_below(in, OBJECT_ROLE_COUNT);
	vec_push(&r->objects, profile_add_object(r->profile, object));
}

static void read_frame(struct reader *r, struct cursor *in)
{
	struct profile_frame frame = {0};

	frame.kind = read_below(in, FRAME_KIND_COUNT);
	frame.flags = read_u32(in);
	frame.name = read_id(in, &r->strings);
	frame.file = read_id(in, &r->strings);
	frame.line = read_u32(in);
	frame.first_line = read_u32(in);
	frame.object = read_id(in, &r->objects);
	frame.address = cursor_uleb(in);
	frame.offset = read_u32(in);
	if (frame.kind == FRAME_MARKER)
		frame.marker = marker_of_text(profile_string(r->profile, frame.name));
	vec_push(&r->frames, profile_add_frame(r->profile, frame));
}

static void read_stack(struct reader *r, struct cursor *in)
{
	u32 back = read_below(in, r->stacks.len + 1);
	u32 frame = read_id(in, &r->frames);

	if (!back || r->depths.items[r->stacks.len - back] >= PROFILE_MAX_DEPTH) {
		in->failed = true;
		return;
	}
	vec_push(&r->depths, r->depths.items[r->stacks.len - back] + 1);
	vec_push(&r->stacks, profile_add_stack(r->profile, r->stacks.items[r->stacks.len - back], frame));
}

static void read_process(struct reader *r, struct cursor *in)
{
	struct profile_process process;

	process.pid = read_u32(in);
	process.started = cursor_uleb(in);
	process.name = read_id(in, &r->strings);
	process.script = read_id(in, &r->strings);
	process.python = read_id(in, &r->strings);
	process.cgroup = read_id(in, &r->strings);
	process.container = read_id(in, &r->strings);
	vec_push(&r->processes, profile_add_process(r->profile, process));
}

static void read_thread(struct reader *r, struct cursor *in)
{
	struct profile_thread thread;

	thread.process = read_id(in, &r->processes);
	thread.tid = read_u32(in);
	thread.comm = read_id(in, &r->strings);
	thread.python_name = read_id(in, &r->strings);
	vec_push(&r->threads, profile_add_thread(r->profile, thread));
}

static void read_counter(struct reader *r, struct cursor *in)
{
	u64 amount = cursor_uleb(in);
	SCOPED(mem_release) char *name = read_text(in);

	in->failed |= r->profile->counters.len >= MAX_COUNTERS;
	if (!in->failed)
		counters_add_named(&r->profile->counters, name, amount);
}

static void read_sample(struct reader *r, u8 tag, struct cursor *in)
{
	u64 step = cursor_uleb(in);
	struct sample sample = {.state = tag & SAMPLE_STATE_MASK, .holds_gil = tag & SAMPLE_HOLDS_GIL};

	r->last_time_us += step >> 1 ^ (step & 1 ? ~0ULL : 0);
	sample.time = r->last_time_us * NS_PER_US;
	sample.thread = read_id(in, &r->threads);
	sample.stack = read_id(in, &r->stacks);
	sample.cpu = (u16)read_below(in, 1 << 16);
	sample.weight = tag & SAMPLE_HAS_WEIGHT ? cursor_uleb(in) : r->info.period;
	if (!in->failed)
		r->visit(r->context, &sample);
}

static void read_entry(struct reader *r, u8 tag, struct cursor *in)
{
	switch (tag) {
	case RECORD_INFO:
		read_info(r, in);
		break;
	case RECORD_STRING:
		vec_push(&r->strings, profile_add_bytes(r->profile, (const char *)in->at, in->left));
		break;
	case RECORD_OBJECT:
		read_object(r, in);
		break;
	case RECORD_FRAME:
		read_frame(r, in);
		break;
	case RECORD_STACK:
		read_stack(r, in);
		break;
	case RECORD_PROCESS:
		read_process(r, in);
		break;
	case RECORD_THREAD:
		read_thread(r, in);
		break;
	case RECORD_COUNTER:
		read_counter(r, in);
		break;
	case RECORD_CLEAR:
		clear_ids(r);
		break;
	case RECORD_END:
	case RECORD_PROGRESS:
		r->ended = tag == RECORD_END;
		r->info.ended = cursor_uleb(in);
		in->failed |= r->info.ended < r->info.started;
		break;
	default: /* A later release may add records that can be done without. */
		break;
	}
}

static bool read_records(struct reader *r, struct cursor in)
{
	while (in.left && !in.failed) {
		u8 tag = cursor_u8(&in);

		if (r->ended || (!r->has_info && tag != RECORD_INFO))
			return false;
		if (tag >= RECORD_SAMPLE) {
			read_sample(r, tag, &in);
			continue;
		}

		struct cursor entry = cursor_split(&in, cursor_uleb(&in));

		if (!entry.failed)
			read_entry(r, tag, &entry);
		in.failed |= entry.failed;
	}
	return !in.failed;
}

/* Returns the chunk's size in the file, 0 if the file ends before the chunk does, or -1 if it is damaged. */
static long read_chunk(struct reader *r, FILE *file, ZSTD_DCtx *zstd)
{
	u32 header[2];

	if (fread(header, sizeof(header), 1, file) != 1)
		return 0;
	if (header[0] != ~header[1] || header[0] > CAPTURE_MAX_CHUNK)
		return -1;

	SCOPED(mem_release) u8 *packed = mem_resize(NULL, header[0], 1);

	if (fread(packed, 1, header[0], file) != header[0])
		return 0;

	u64 size = ZSTD_getFrameContentSize(packed, header[0]);

	if (size > CAPTURE_MAX_CHUNK)
		return -1;

	SCOPED(mem_release) u8 *records = mem_resize(NULL, size, 1);

	if (ZSTD_decompressDCtx(zstd, records, size, packed, header[0]) != size ||
	    !read_records(r, cursor_over(records, size)))
		return -1;
	return (long)(sizeof(header) + header[0]);
}

static int read_header(FILE *file, const char *path, struct error *error)
{
	char magic[CAPTURE_MAGIC_SIZE];
	u32 version;

	if (fread(magic, sizeof(magic), 1, file) != 1 || fread(&version, sizeof(version), 1, file) != 1 ||
	    memcmp(magic, CAPTURE_MAGIC, sizeof(magic)) != 0 || !version) {
		if (ferror(file))
			return FAIL(error, errno, "cannot read %s: %s; name a file made by 'pyebpf record'",
			            path, strerror(errno));
		return FAIL(error, EINVAL, "%s is not a pyebpf capture; make one with 'pyebpf record'", path);
	}
	if (version > CAPTURE_VERSION)
		return FAIL(error, ENOTSUP,
		            "%s has capture format %u, newer than the format %u that this pyebpf reads; "
		            "upgrade pyebpf",
		            path, version, CAPTURE_VERSION);
	return 0;
}

int capture_read(FILE *file, const char *path, struct profile *profile, sample_fn *visit, void *context,
                 struct error *error)
{
	int result = read_header(file, path, error);

	if (result)
		return result;

	SCOPED(reader_free) struct reader r = {.profile = profile, .visit = visit, .context = context};
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	u64 offset = CAPTURE_MAGIC_SIZE + sizeof(u32);
	long size;

	clear_ids(&r);
	while ((size = read_chunk(&r, file, zstd)) > 0)
		offset += (u64)size;
	ZSTD_freeDCtx(zstd);

	if (ferror(file))
		return FAIL(error, errno, "cannot read %s: %s; copy it again", path, strerror(errno));
	if (!r.has_info)
		return FAIL(error, EBADMSG,
		            "%s is damaged: its first chunk is unreadable; copy or record it again", path);
	if (size < 0)
		return FAIL(error, EBADMSG,
		            "%s is damaged at byte %" PRIu64
		            "; copy it again, or keep the part before that with 'head -c %" PRIu64 "'",
		            path, offset, offset);
	if (r.info.mode != profile->info.mode)
		return FAIL(
		        error, EINVAL,
		        "%s was recorded in %s mode and the captures before it in %s mode; read them apart",
		        path, profile_mode_name(r.info.mode), profile_mode_name(profile->info.mode));
	if (!r.ended) {
		notice("warning: %s is incomplete (its recorder was killed, ran out of disk or is still "
		       "running); "
		       "using the first %.1f s",
		       path, (double)(r.info.ended - r.info.started) / NS_PER_S);
		counters_add(&profile->counters, COUNTER_UNFINISHED, 1);
	}
	profile->info.started = MIN(profile->info.started, r.info.started);
	profile->info.ended = MAX(profile->info.ended, r.info.ended);
	return 0;
}
