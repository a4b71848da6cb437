#include "capture/capture.h"

#include <inttypes.h>
#include <zstd.h>

#include "capture/records.h"

/* Returns the chunk's size in the file, 0 if the file ends before the chunk does, or -1 if it is damaged. */
static long read_chunk(struct records *r, FILE *file, ZSTD_DCtx *zstd)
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
	    !records_read(r, cursor_over(records, size)))
		return -1;
	return (long)(sizeof(header) + header[0]);
}

static int read_header(FILE *file, const char *path, u32 *format, struct error *error)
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
	*format = version;
	return 0;
}

int capture_read(FILE *file, const char *path, struct profile *profile, struct capture_visitor visitor,
                 struct error *error)
{
	SCOPED(records_free)
	struct records r = {.path = path, .profile = profile, .visitor = visitor, .error = error};
	int result = read_header(file, path, &r.format, error);

	if (result)
		return result;

	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	u64 offset = CAPTURE_MAGIC_SIZE + sizeof(u32);
	long size;

	while ((size = read_chunk(&r, file, zstd)) > 0)
		offset += (u64)size;
	ZSTD_freeDCtx(zstd);

	if (r.refusal)
		return r.refusal;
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
	if (!r.ended) {
		notice_once("warning: %s is incomplete (its recorder was killed, ran out of disk or is still "
		            "running); "
		            "using the first %.1f s",
		            path, (double)(r.info.ended - r.info.started) / NS_PER_S);
		counters_add(&profile->counters, COUNTER_UNFINISHED, 1);
	}
	/* Several captures are a whole run only if each is. */
	profile->info.ending = MAX(profile->info.ending, r.info.ending);
	profile->info.format = MIN(profile->info.format, r.format);
	profile->info.started = MIN(profile->info.started, r.info.started);
	profile->info.ended = MAX(profile->info.ended, r.info.ended);
	return 0;
}
