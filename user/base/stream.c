#include "base/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/signals.h"
#include "base/text.h"

#define MAX_LINKS 8
#define READER_INTERVAL_US 20000

/* A FIFO opens once it has a reader. */
static int open_for_writing(const char *path)
{
	int fd;

	while ((fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
		int code = errno;
		struct stat status;

		if (code != ENXIO || stat(path, &status) != 0 || !S_ISFIFO(status.st_mode) ||
		    signals_pending()) {
			errno = code == ENXIO && signals_pending() ? EINTR : code;
			return -1;
		}
		usleep(READER_INTERVAL_US);
	}
	fcntl(fd, F_SETFL, O_APPEND);
	return fd;
}

static int fail_with(int code)
{
	errno = code;
	return -1;
}

/* Where the link leads, as seen from our own directory. */
static char *follow(int link, const char *path)
{
	char target[PATH_MAX] = "";

	if (readlinkat(link, "", target, sizeof(target) - 1) <= 0 || target[0] == '/')
		return mem_string(target);
	return mem_format("%.*s%s", (int)(text_basename(path) - path), path, target);
}

int stream_open(const char *first)
{
	static const char *const descriptors[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/*",
	                                          "/proc/self/fd/*", NULL};
	SCOPED(mem_release) char *path = mem_string(first);
	uid_t stranger = 0; /* Who made a link on the way, unless we or root did. */

	for (int links = 0; links <= MAX_LINKS; links++) {
		if (text_matches_any(path, descriptors) && !strstr(path, ".."))
			return stranger ? fail_with(ENOENT) : open_for_writing(path);

		SCOPED(fd_release) int handle = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat status;

		if (handle < 0 || fstat(handle, &status) != 0)
			return -1;
		/* A stranger's link leads only to their own things. Otherwise it is replaced, as a file would
		 * be. */
		if (S_ISREG(status.st_mode) || (stranger && status.st_uid != stranger))
			return fail_with(ENOENT);
		if (!S_ISLNK(status.st_mode)) {
			SCOPED(mem_release) char *same = mem_format("/proc/self/fd/%d", handle);

			return S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)
			               ? open_for_writing(same)
			               : fail_with(S_ISDIR(status.st_mode) ? EISDIR : EINVAL);
		}

		char *next = follow(handle, path);

		stranger = status.st_uid == geteuid() ? stranger : status.st_uid;
		free(path);
		path = next;
	}
	return fail_with(ELOOP);
}
