/* Pyroscope's push API: a pprof profile for each series. */
#include <pyroscope.pb-c.h>
#include <yajl/yajl_tree.h>

#include "agent/protocol.h"
#include "export/gzip.h"
#include "export/pprof.h"
#include "profile/copier.h"

#define UUID_LENGTH 36

/* Pyroscope makes a series of each set of sample labels, so the samples go without their owners. */
static void encode_pprof(struct batch batch, byte_vec *pprof)
{
	SCOPED(dataset_free) struct dataset own;

	dataset_init(&own, NULL, false);
	own.profile.info = batch.dataset->profile.info;
	own.profile.info.started = batch_start(batch);
	own.profile.info.ended = batch_start(batch) + dataset_duration(batch.dataset);

	SCOPED(copier_free) struct copier copier = {.from = &batch.dataset->profile, .to = &own.profile};

	for (size_t i = batch.first; i < batch.end; i++) {
		struct total total = batch.dataset->totals.items[i];

		total.thread = 0;
		total.stack = copier_stack(&copier, total.stack);
		total.labels = copier_labels(&copier, total.labels);
		dataset_add_total(&own, total);
	}

	SCOPED(reading_free) struct reading reading;

	reading_as_is(&reading, &own);
	pprof_encode(&reading, (struct view_options){0}, pprof);
}

static void format_uuid(struct batch batch, char *text)
{
	u8 id[BATCH_ID_SIZE];

	batch_id(batch, id);
	for (size_t i = 0; i < sizeof(id); i++)
		text += sprintf(text, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", id[i]);
}

static void append_series(struct batch batch, const byte_vec *pprof, byte_vec *body)
{
	const struct profile *profile = &batch.dataset->profile;
	const char *name =
	        profile_mode(profile)->is_timed ? profile_mode(profile)->identifier : "process_cpu";
	SCOPED(label_vec_free)
	label_vec labels = labels_of_process(profile, batch_process(batch), batch.labels);
	SCOPED(mem_release) Pyroscope__Label *pairs = mem_alloc(labels.len + 1, sizeof(*pairs));
	SCOPED(mem_release) Pyroscope__Label **pointers = mem_alloc(labels.len + 1, sizeof(void *));
	Pyroscope__Upload upload = PYROSCOPE__UPLOAD__INIT;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	Pyroscope__Push push = PYROSCOPE__PUSH__INIT;
	char uuid[UUID_LENGTH + 1];

	for (size_t i = 0; i <= labels.len; i++) {
		pyroscope__label__init(pointers[i] = &pairs[i]);
		pairs[i].name = i ? labels.items[i - 1].name : "__name__";
		pairs[i].value = i ? labels.items[i - 1].value : (char *)name;
	}
	format_uuid(batch, uuid);
	upload.uuid = uuid;
	upload.pprof = (ProtobufCBinaryData){.len = pprof->len, .data = pprof->items};
	series.labels = pointers;
	series.n_labels = labels.len + 1;
	series.uploads = (Pyroscope__Upload *[]){&upload};
	series.n_uploads = 1;
	push.series = (Pyroscope__Series *[]){&series};
	push.n_series = 1;
	/* Messages that follow each other read as one, with their lists joined. */
	vec_reserve(body, body->len + pyroscope__push__get_packed_size(&push));
	body->len += pyroscope__push__pack(&push, body->items + body->len);
}

static size_t encode(struct batch batch, byte_vec *body)
{
	byte_vec pprof = {0};
	byte_vec packed = {0};
	size_t size = 0;

	for (struct batch one; batch_next_series(&batch, &one);) {
		size_t before = body->len;

		pprof.len = packed.len = 0;
		encode_pprof(one, &pprof);
		gzip_append(&packed, pprof.items, pprof.len);
		append_series(one, &packed, body);
		size += body->len - before - packed.len + pprof.len;
	}
	vec_free(&pprof);
	vec_free(&packed);
	return size;
}

static bool is_passing(u32 status)
{
	return status == 408 || status == 429 || (status >= 500 && status != 501);
}

/* The Connect protocol's errors are JSON, whatever the request was. */
static char *complaint(const u8 *bytes, size_t size)
{
	SCOPED(mem_release) char *text = mem_copy(bytes, size);
	yajl_val error = yajl_tree_parse(text, NULL, 0);
	yajl_val found = yajl_tree_get(error, (const char *[]){"message", NULL}, yajl_t_string);
	char *message = found ? mem_string(found->u.string) : NULL;

	yajl_tree_free(error);
	return message;
}

const struct protocol protocol_pyroscope = {
        .name = "pyroscope",
        .path = "/push.v1.PusherService/Push",
        .headers = "Content-Type: application/proto\nConnect-Protocol-Version: 1\n",
        .variable = "PYEBPF_PYROSCOPE_HEADERS",
        .not_found = "the URL should be Pyroscope's own, without a path",
        .is_passing = is_passing,
        .complaint = complaint,
        .encode = encode,
};
