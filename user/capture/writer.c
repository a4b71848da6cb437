#include "capture/capture.h"

#include <zstd.h>

#include "base/cursor.h"
#include "profile/request.h"

/* A chunk is written early once it is this large, so that none nears CAPTURE_MAX_CHUNK. */
#define CHUNK_TARGET (512U << 10)

/* How many entries of each table the file holds. */
struct written {
	size_t strings, objects, frames, stacks, processes, threads, labels;
};

static const struct written nothing_written = {1, 1, 1, 1, 1, 1, 1};

struct capture_writer {
	const struct profile *profile;
	struct output *output;
	ZSTD_CCtx *zstd;
	byte_vec chunk;
	struct written written;
	size_t streams_written;
	size_t sources_written;
	VEC(u64) counted; /* Each counter's value at the last flush. */
	u64 last_time_us;
	u32 epoch;
	int write_errno;
};

static void write_chunk(struct capture_writer *writer)
{
	size_t room = ZSTD_compressBound(writer->chunk.len);
	SCOPED(mem_release) u8 *packed = mem_resize(NULL, room, 1);
	size_t size = ZSTD_compress2(writer->zstd, packed, room, writer->chunk.items, writer->chunk.len);
	u32 header[2] = {(u32)size, ~(u32)size};
	FILE *file = writer->output->file;

	writer->chunk.len = 0;
	if (writer->write_errno)
		return;
	if (ZSTD_isError(size))
		writer->write_errno = ENOMEM;
	else if (fwrite(header, sizeof(header), 1, file) != 1 || fwrite(packed, size, 1, file) != 1 ||
	         fflush(file) != 0)
		writer->write_errno = errno;
}

static size_t uleb_size(u64 number)
{
	return (size_t)(70 - __builtin_clzll(number | 1)) / 7;
}

/* A tag, a size, some numbers, then perhaps text, whose length is the last number. */
static void put_record(struct capture_writer *writer, u8 tag, const u64 *numbers, size_t count,
                       const char *text)
{
	size_t size = strlen(text);

	for (size_t i = 0; i < count; i++)
		size += uleb_size(numbers[i]);
	vec_push(&writer->chunk, tag);
	bytes_put_uleb(&writer->chunk, size);
	for (size_t i = 0; i < count; i++)
		bytes_put_uleb(&writer->chunk, numbers[i]);
	vec_append(&writer->chunk, text, strlen(text));
	if (writer->chunk.len >= CHUNK_TARGET)
		write_chunk(writer);
}

#define PUT(writer, tag, text, ...)                                                                          \
	put_record(writer, tag, (u64[]){__VA_ARGS__}, sizeof((u64[]){__VA_ARGS__}) / sizeof(u64), text)

static void put_new_entries(struct capture_writer *writer)
{
	const struct profile *profile = writer->profile;
	struct written *done = &writer->written;

	if (writer->epoch != profile->epoch) {
		put_record(writer, RECORD_CLEAR, NULL, 0, "");
		writer->epoch = profile->epoch;
		*done = nothing_written;
	}
	while (done->strings < profile->strings.len)
		put_record(writer, RECORD_STRING, NULL, 0, profile->strings.items[done->strings++]);
	while (done->objects < profile->objects.len) {
		const struct profile_object *o = &profile->objects.items[done->objects++];
		PUT(writer, RECORD_OBJECT, "", o->path, o->build_id, o->role);
	}
	while (done->frames < profile->frames.len) {
		const struct profile_frame *f = &profile->frames.items[done->frames++];
		PUT(writer, RECORD_FRAME, "", f->kind, f->flags, f->name, f->file, f->line, f->first_line,
		    f->object, f->address, f->offset, f->marker, f->alias, f->source, f->class_file,
		    f->class_line);
	}
	for (; done->stacks < profile->stacks.len; done->stacks++) {
		const struct profile_stack *s = &profile->stacks.items[done->stacks];
		PUT(writer, RECORD_STACK, "", done->stacks - s->caller, s->frame);
	}
	while (done->processes < profile->processes.len) {
		const struct profile_process *p = &profile->processes.items[done->processes++];
		PUT(writer, RECORD_PROCESS, "", p->pid, p->started, p->name, p->script, p->python, p->cgroup,
		    p->container, p->workload, p->pod);
	}
	while (done->threads < profile->threads.len) {
		const struct profile_thread *t = &profile->threads.items[done->threads++];
		PUT(writer, RECORD_THREAD, "", t->process, t->tid, t->comm, t->python_name, t->task);
	}
	while (done->labels < profile->labels.len) {
		const struct profile_label *l = &profile->labels.items[done->labels++];
		PUT(writer, RECORD_LABEL, "", l->rest, l->key, l->value);
	}
	while (writer->streams_written < profile->streams.len) {
		const struct profile_stream *s = &profile->streams.items[writer->streams_written++];
		PUT(writer, RECORD_STREAM, s->name, s->unit, s->shape, s->period, strlen(s->name));
	}
	while (writer->sources_written < profile->sources.texts.len)
		put_record(writer, RECORD_SOURCE, NULL, 0,
		           profile->sources.texts.items[writer->sources_written++].text);
}

struct capture_writer *capture_writer_new(const struct profile *profile, struct output *output)
{
	struct capture_writer *writer = NEW(struct capture_writer);
	const struct profile_info *info = &profile->info;
	u32 version = CAPTURE_VERSION;

	*writer = (struct capture_writer){
	        .profile = profile,
	        .output = output,
	        .zstd = ZSTD_createCCtx(),
	        .written = nothing_written,
	        .epoch = profile->epoch,
	        .last_time_us = info->started / NS_PER_US,
	};
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, 5);
	fwrite(CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE, 1, output->file);
	fwrite(&version, sizeof(version), 1, output->file);
	PUT(writer, RECORD_INFO, info->host, info->mode, info->period, info->started, info->clock_offset,
	    strlen(info->host));
	return writer;
}

void capture_writer_follow(struct capture_writer *writer, const struct capture_writer *earlier)
{
	vec_append(&writer->counted, earlier->counted.items, earlier->counted.len);
}

void capture_writer_free(struct capture_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	vec_free(&writer->chunk);
	vec_free(&writer->counted);
	free(writer);
}

void capture_write_sample(struct capture_writer *writer, const struct sample *sample)
{
	const struct profile_stream *stream = &writer->profile->streams.items[sample->stream];
	struct request_facts facts =
	        stream_is(stream, STREAM_REQUESTS) ? *sample->facts : (struct request_facts){0};
	u64 time_us = sample->time / NS_PER_US;
	s64 step = (s64)(time_us - writer->last_time_us);
	u64 fields[] = {(u64)step << 1 ^ (step < 0 ? ~0ULL : 0),
	                sample->thread,
	                sample->stack,
	                sample->cpu,
	                sample->weight ^ stream->period,
	                sample->stream,
	                sample->role,
	                sample->related,
	                sample->labels,
	                sample->waits,
	                sample->held_up / NS_PER_US,
	                sample->request,
	                facts.kind,
	                facts.shares_thread,
	                facts.queue,
	                facts.queued / NS_PER_US,
	                facts.whole,
	                facts.trace.high,
	                facts.trace.low,
	                facts.trace.span};
	size_t count = COUNT(fields);

	put_new_entries(writer);
	writer->last_time_us = time_us;
	/* Zeroes at the end go without saying. The CPU is always written, so that sizes repeat and pack well.
	 */
	while (count > 4 && !fields[count - 1])
		count--;
	put_record(writer,
	           (u8)(RECORD_SAMPLE | sample->state | (sample->holds_gil ? SAMPLE_HOLDS_GIL : 0) |
	                (sample->is_measured ? SAMPLE_IS_MEASURED : 0)),
	           fields, count, "");
}

static int flush_with(struct capture_writer *writer, u8 tag, u64 now, struct error *error)
{
	for (size_t i = 0; i < writer->profile->counters.len; i++) {
		const struct counter *counter = &writer->profile->counters.items[i];

		vec_cover(&writer->counted, i);
		if (counter->value != writer->counted.items[i])
			PUT(writer, RECORD_COUNTER, counter->name, counter->value - writer->counted.items[i],
			    strlen(counter->name));
		writer->counted.items[i] = counter->value;
	}
	if (tag == RECORD_END)
		PUT(writer, tag, "", now, writer->profile->info.ending);
	else
		PUT(writer, tag, "", now);
	if (writer->chunk.len)
		write_chunk(writer);
	errno = writer->write_errno;
	return errno ? output_failed(writer->output, error) : 0;
}

int capture_flush(struct capture_writer *writer, u64 now, struct error *error)
{
	return flush_with(writer, RECORD_PROGRESS, now, error);
}

int capture_finish(struct capture_writer *writer, u64 now, struct error *error)
{
	return flush_with(writer, RECORD_END, now, error);
}
