#include "capture/records.h"

#include "base/text.h"
#include "profile/request.h"

#define MAX_COUNTERS 256

static void free_ids(struct records *r, bool start_again)
{
	id_vec *tables[] = {&r->strings,   &r->objects, &r->frames, &r->stacks,
	                    &r->processes, &r->threads, &r->labels, &r->label_counts};

	for (size_t i = 0; i < COUNT(tables); i++) {
		vec_free(tables[i]);
		if (start_again)
			vec_cover(tables[i], 0);
	}
	vec_free(&r->depths);
	if (start_again)
		vec_cover(&r->depths, 0);
}

void records_free(struct records *r)
{
	free_ids(r, false);
	vec_free(&r->streams);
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

/* A field that a record may end before. Format 1 has none. */
static u64 read_optional(const struct records *r, struct cursor *in)
{
	return in->left && r->format > 1 ? cursor_uleb(in) : 0;
}

static u32 read_optional_id(const struct records *r, struct cursor *in, const id_vec *ids)
{
	u64 id = read_optional(r, in);

	in->failed |= id >= ids->len;
	return in->failed ? 0 : ids->items[id];
}

static char *read_text(const struct records *r, struct cursor *in)
{
	struct cursor text = r->format > 1 ? cursor_split(in, cursor_uleb(in)) : *in;

	return text_printable((const char *)text.at, MIN(text.left, 256));
}

static void read_info(struct records *r, struct cursor *in)
{
	r->info.format = r->format;
	r->info.mode = r->recorded_mode = read_below(in, MODE_COUNT);
	r->info.period = cursor_uleb(in);
	r->info.started = r->info.ended = cursor_uleb(in);
	r->info.clock_offset = cursor_uleb(in);

	SCOPED(mem_release) char *host = read_text(r, in);

	if (strlen(host) < sizeof(r->info.host))
		snprintf(r->info.host, sizeof(r->info.host), "%s", host);
	r->last_time_us = r->info.started / NS_PER_US;
	in->failed |= r->has_info || !r->info.period;
	r->has_info = true;
	free_ids(r, true);
	if (!in->failed && r->visitor.begin)
		r->refusal = r->visitor.begin(r->visitor.context, r->path, &r->info, r->error);
	in->failed |= r->refusal != 0;
	if (!in->failed && !r->profile->info.period)
		r->profile->info = r->info;
}

static void read_object(struct records *r, struct cursor *in)
{
	struct profile_object object;

	object.path = read_id(in, &r->strings);
	object.build_id = read_id(in, &r->strings);
	object.role = read_below(in, OBJECT_ROLE_COUNT);
	vec_push(&r->objects, profile_add_object(r->profile, object));
}

static void read_frame(struct records *r, struct cursor *in)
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

	u64 marker = read_optional(r, in);

	frame.alias = read_optional_id(r, in, &r->strings);
	frame.source = read_optional_id(r, in, &r->strings);
	frame.class_file = read_optional_id(r, in, &r->strings);
	frame.class_line = (u32)read_optional(r, in);
	if (frame.kind == FRAME_MARKER && r->format == 1)
		frame.marker = marker_of_text(profile_string(r->profile, frame.name));
	else if (frame.kind == FRAME_MARKER && marker < MARKER_COUNT)
		frame.marker = (u16)marker;
	vec_push(&r->frames, profile_add_frame(r->profile, frame));
}

static void read_stack(struct records *r, struct cursor *in)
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

static void read_process(struct records *r, struct cursor *in)
{
	struct profile_process process;

	process.pid = read_u32(in);
	process.started = cursor_uleb(in);
	process.name = read_id(in, &r->strings);
	process.script = read_id(in, &r->strings);
	process.python = read_id(in, &r->strings);
	process.cgroup = read_id(in, &r->strings);
	process.container = read_id(in, &r->strings);
	process.workload = read_optional_id(r, in, &r->strings);
	process.pod = read_optional_id(r, in, &r->strings);
	vec_push(&r->processes, profile_add_process(r->profile, process));
}

static void read_thread(struct records *r, struct cursor *in)
{
	struct profile_thread thread;

	thread.process = read_id(in, &r->processes);
	thread.tid = read_u32(in);
	thread.comm = read_id(in, &r->strings);
	thread.python_name = read_id(in, &r->strings);
	thread.task = read_optional_id(r, in, &r->strings);
	vec_push(&r->threads, profile_add_thread(r->profile, thread));
}

static void read_counter(struct records *r, struct cursor *in)
{
	u64 amount = cursor_uleb(in);
	SCOPED(mem_release) char *name = read_text(r, in);

	in->failed |= r->profile->counters.len >= MAX_COUNTERS;
	if (!in->failed)
		counters_add_named(&r->profile->counters, name, amount);
}

static void read_label(struct records *r, struct cursor *in)
{
	u32 rest = read_below(in, r->labels.len);
	struct profile_label label = {.rest = r->labels.items[rest]};

	label.key = read_id(in, &r->strings);
	label.value = read_id(in, &r->strings);
	in->failed |= r->label_counts.items[rest] >= PROFILE_MAX_LABELS;
	vec_push(&r->label_counts, r->label_counts.items[rest] + 1);
	vec_push(&r->labels, profile_add_label(r->profile, label));
}

static void read_stream(struct records *r, struct cursor *in)
{
	struct profile_stream stream = {0};

	stream.unit = read_u32(in);
	stream.shape = read_u32(in);
	stream.period = cursor_uleb(in);

	SCOPED(mem_release) char *name = read_text(r, in);

	snprintf(stream.name, sizeof(stream.name), "%s", name);
	in->failed |= MAX(r->streams.len, r->profile->streams.len) >= PROFILE_MAX_STREAMS;
	if (!in->failed)
		vec_push(&r->streams, profile_add_stream(r->profile, stream));
}

/* What samples start with in every format. */
static struct sample read_sample_start(struct records *r, u8 tag, struct cursor *in)
{
	u64 step = cursor_uleb(in);
	struct sample sample = {.state = tag & SAMPLE_STATE_MASK, .holds_gil = tag & SAMPLE_HOLDS_GIL};

	r->last_time_us += step >> 1 ^ (step & 1 ? ~0ULL : 0);
	sample.time = r->last_time_us * NS_PER_US;
	sample.thread = read_id(in, &r->threads);
	sample.stack = read_id(in, &r->stacks);
	sample.cpu = (u16)read_below(in, 1 << 16);
	return sample;
}

static struct request_facts read_facts(const struct records *r, struct cursor *in)
{
	struct request_facts facts = {0};

	facts.kind = (u8)MIN(read_optional(r, in), REQUEST_KIND_COUNT);
	facts.shares_thread = read_optional(r, in);
	facts.queue = (u8)MIN(read_optional(r, in), QUEUE_COUNT) % QUEUE_COUNT;
	facts.queued = MIN(read_optional(r, in), UINT32_MAX) * NS_PER_US;
	facts.whole = (u32)read_optional(r, in);
	facts.trace.high = read_optional(r, in);
	facts.trace.low = read_optional(r, in);
	facts.trace.span = read_optional(r, in);
	return facts;
}

static void read_sample(struct records *r, u8 tag, struct cursor *in)
{
	struct sample sample = read_sample_start(r, tag, in);
	u64 weight = read_optional(r, in);

	sample.stream = (u16)read_optional_id(r, in, &r->streams);

	u64 role = read_optional(r, in);

	sample.role = (u8)MIN(role, UINT8_MAX);
	sample.related = read_optional_id(r, in, &r->stacks);
	sample.labels = read_optional_id(r, in, &r->labels);

	u64 waits = read_optional(r, in);

	sample.waits = (u32)MIN(waits, UINT32_MAX);
	sample.held_up = MIN(read_optional(r, in), UINT32_MAX) * NS_PER_US;
	sample.request = (u32)read_optional(r, in);
	sample.is_measured = tag & SAMPLE_IS_MEASURED;

	struct request_facts facts = read_facts(r, in);

	if (in->failed)
		return;
	if (stream_is(&r->profile->streams.items[sample.stream], STREAM_REQUESTS))
		sample.facts = &facts;
	sample.weight = weight ^ r->profile->streams.items[sample.stream].period;
	r->visitor.visit(r->visitor.context, &sample);
}

/* Format 1 has no streams. A running sample with a stack is a tick of the timer, and the rest are the
 * scheduler's. */
static void read_first_format_sample(struct records *r, u8 tag, struct cursor *in)
{
	struct sample sample = read_sample_start(r, tag, in);
	bool is_tick = sample.state == STATE_RUNNING &&
	               profile_leaf(r->profile, sample.stack)->marker != MARKER_NOT_SAMPLED;

	sample.weight = tag & SAMPLE_HAS_WEIGHT ? cursor_uleb(in) : r->info.period;
	in->failed |= r->profile->streams.len >= PROFILE_MAX_STREAMS;
	if (in->failed)
		return;
	if (!r->streams.len) {
		vec_push(&r->streams, profile_add_timer(r->profile, r->info.period, r->recorded_mode));
		vec_push(&r->streams, profile_add_scheduler(r->profile));
	}
	sample.stream = (u16)r->streams.items[!is_tick];
	r->visitor.visit(r->visitor.context, &sample);
}

static void read_entry(struct records *r, u8 tag, struct cursor *in)
{
	if (r->format == 1 && tag > RECORD_END)
		return;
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
	case RECORD_LABEL:
		read_label(r, in);
		break;
	case RECORD_STREAM:
		read_stream(r, in);
		break;
	case RECORD_SOURCE: /* One that is refused is missed as any other file is. */
		sources_add(&r->profile->sources, (const char *)in->at, in->left);
		break;
	case RECORD_COUNTER:
		read_counter(r, in);
		break;
	case RECORD_CLEAR:
		free_ids(r, true);
		break;
	case RECORD_END:
	case RECORD_PROGRESS:
		r->ended = tag == RECORD_END;
		r->info.ended = cursor_uleb(in);
		r->info.ending = (u32)MIN(r->ended ? read_optional(r, in) : 0, UINT32_MAX);
		in->failed |= r->info.ended < r->info.started;
		break;
	default: /* A later release may add records that can be done without. */
		if (tag >= RECORD_SAMPLE)
			read_sample(r, tag, in);
		break;
	}
}

bool records_read(struct records *r, struct cursor in)
{
	while (in.left && !in.failed) {
		u8 tag = cursor_u8(&in);

		if (r->ended || (!r->has_info && tag != RECORD_INFO))
			return false;
		if (tag >= RECORD_SAMPLE && r->format == 1) {
			read_first_format_sample(r, tag, &in);
			continue;
		}

		struct cursor entry = cursor_split(&in, cursor_uleb(&in));

		if (!entry.failed)
			read_entry(r, tag, &entry);
		in.failed |= entry.failed;
	}
	return !in.failed;
}
