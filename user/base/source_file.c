#include "base/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/zip.h"

static int open_file(int root, const char *path)
{
	errno = EINVAL;
	return root == AT_FDCWD ? file_open_regular(path) : file_open_in_root(root, path);
}

/* The files of /proc have no size, and reading some of them waits or has effects. */
static int read_plain(int fd, struct source_file *file)
{
	size_t size = file->status.stx_size;

	if (size > SOURCE_MAX_BYTES)
		return -EFBIG;
	vec_reserve(&file->bytes, size + 1);
	file->bytes.len = size && pread(fd, file->bytes.items, size, 0) == (ssize_t)size ? size : 0;
	return 0;
}

int source_file_read(struct source_file *file, int root, const char *path)
{
	SCOPED(mem_release) char *outer = mem_string(path);
	SCOPED(fd_release) int fd = open_file(root, outer);

	*file = (struct source_file){0};
	while (fd < 0 && errno == ENOTDIR && strrchr(outer, '/')) {
		*strrchr(outer, '/') = '\0';
		fd = open_file(root, outer);
	}
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &file->status) != 0)
		return -errno;

	const char *member = path + strlen(outer);
	int result =
	        *member ? zip_read(fd, member + 1, SOURCE_MAX_BYTES, &file->bytes) : read_plain(fd, file);

	if (result)
		return result;
	if (!file->bytes.len || memchr(file->bytes.items, 0, file->bytes.len))
		return -EINVAL;
	vec_push(&file->bytes, 0);
	file->bytes.len--;
	return 0;
}

void source_file_free(struct source_file *file)
{
	vec_free(&file->bytes);
}

static u64 nanoseconds(struct statx_timestamp time)
{
	return (u64)MAX(time.tv_sec, 0) * NS_PER_S + time.tv_nsec;
}

u64 source_file_written(const struct source_file *file)
{
	return MAX(nanoseconds(file->status.stx_mtime),
	           file->status.stx_mask & STATX_BTIME ? nanoseconds(file->status.stx_btime) : 0);
}
