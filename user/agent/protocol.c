#include "agent/protocol.h"

#include <inttypes.h>
#include <xxhash.h>

#include "agent/series.h"

/* By default Pyroscope allows a profile 4 MiB and 16,000 samples, but a burst only 2 MB. */
#define MAX_BYTES (1U << 20)
#define MAX_SAMPLES 16000

const struct protocol *protocol_get(enum protocol_id id)
{
	return id == PROTOCOL_PYROSCOPE ? &protocol_pyroscope : &protocol_otlp;
}

static void advance(struct batch *batch)
{
	u32 first = batch_process(*batch);
	u32 last = series_of(batch->dataset, &batch->dataset->totals.items[batch->end - 1]);

	batch->first = batch->end;
	if (batch->first == batch->dataset->totals.len || batch_process(*batch) != last)
		batch->part = 0;
	else
		batch->part = first == last ? batch->part + 1 : 1;
}

bool protocol_split(const struct protocol *protocol, struct dataset *dataset, const label_vec *labels,
                    request_fn *visit, void *context)
{
	struct batch batch = {.dataset = dataset, .labels = labels};
	size_t step = MAX_SAMPLES;
	byte_vec body = {0};
	bool going = true;

	series_gather(dataset, labels, protocol->keeps_threads);
	while (going && batch.first < dataset->totals.len) {
		batch.end = MIN(batch.first + step, dataset->totals.len);
		body.len = 0;

		size_t size = protocol->encode(batch, &body);

		if (size > MAX_BYTES && batch.end - batch.first > 1) {
			step = (batch.end - batch.first) / 2;
			continue;
		}
		if (size < MAX_BYTES / 4)
			step = MIN(2 * step, MAX_SAMPLES);
		going = visit(context, &body);
		advance(&batch);
	}
	vec_free(&body);
	return going;
}

u32 batch_process(struct batch batch)
{
	return series_of(batch.dataset, &batch.dataset->totals.items[batch.first]);
}

u64 batch_start(struct batch batch)
{
	return dataset_start(batch.dataset) + batch.part * NS_PER_MS;
}

bool batch_next_series(struct batch *rest, struct batch *one)
{
	*one = *rest;
	rest->part = 0;
	while (rest->first < rest->end && batch_process(*rest) == batch_process(*one))
		rest->first++;
	one->end = rest->first;
	return one->first < one->end;
}

void batch_id(struct batch batch, u8 id[BATCH_ID_SIZE])
{
	const struct profile_info *info = &batch.dataset->profile.info;
	SCOPED(mem_release)
	char *identity = mem_format("%s %" PRIu64 " %u %zu %zu", info->host, info->started, info->mode,
	                            batch.first, batch.end);
	XXH128_hash_t hash = XXH3_128bits(identity, strlen(identity));

	memcpy(id, &hash, BATCH_ID_SIZE);
	/* A UUID of version 8, whose other bits are its maker's business. */
	id[6] = (id[6] & 0x0f) | 0x80;
	id[8] = (id[8] & 0x3f) | 0x80;
}
