#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"

struct input {
	gzFile file; /* zlib passes what is not compressed through. */
	char start[INPUT_PEEK];
	size_t peeked;
	size_t given;
};

static ssize_t unpack(struct input *input, char *buffer, size_t size)
{
	int count = gzread(input->file, buffer, (unsigned)MIN(size, INT32_MAX));
	int status;

	if (count > 0)
		return count;
	gzerror(input->file, &status);
	if (status != Z_OK && status != Z_ERRNO)
		errno = EBADMSG;
	return status == Z_OK ? 0 : -1;
}

static ssize_t read_input(void *cookie, char *buffer, size_t size)
{
	struct input *input = cookie;

	if (input->given == input->peeked)
		return unpack(input, buffer, size);
	size = MIN(size, input->peeked - input->given);
	memcpy(buffer, input->start + input->given, size);
	input->given += size;
	return (ssize_t)size;
}

static int close_input(void *cookie)
{
	gzclose(((struct input *)cookie)->file);
	free(cookie);
	return 0;
}

FILE *input_open(const char *path, char start[INPUT_PEEK])
{
	int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
	                                : open(path, O_RDONLY | O_CLOEXEC);
	gzFile packed = fd < 0 ? NULL : gzdopen(fd, "r");

	if (!packed) {
		fd_release(&fd);
		return NULL;
	}

	struct input *input = NEW(struct input);

	input->file = packed;

	ssize_t count = unpack(input, input->start, INPUT_PEEK - 1);
	FILE *file = count < 0
	                     ? NULL
	                     : fopencookie(input, "r",
	                                   (cookie_io_functions_t){.read = read_input, .close = close_input});
	int reason = errno;

	input->peeked = (size_t)MAX(count, 0);
	memcpy(start, input->start, INPUT_PEEK);
	if (!file)
		close_input(input);
	errno = reason;
	return file;
}
