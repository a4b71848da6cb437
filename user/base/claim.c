#include "base/claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define CAREFULLY (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define MAX_TRIES 8

static char *lock_path_of(const char *path)
{
	const char *name = text_basename(path);

	return mem_format("%.*s.%s.lock", (int)(name - path), path, name);
}

static int refuse(const char *path, struct error *error)
{
	return FAIL(error, EBUSY,
	            "another pyebpf is recording into %s; choose another name with -o, or give each recorder "
	            "its own with --expand-output and %%p in the name",
	            path);
}

int claim_check(const char *path, struct error *error)
{
	SCOPED(mem_release) char *lock_path = lock_path_of(path);
	SCOPED(fd_release) int fd = open(lock_path, O_RDONLY | CAREFULLY);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK ? refuse(path, error) : 0;
}

int claim_take(struct claim *claim, const char *path, struct error *error)
{
	SCOPED(mem_release) char *lock_path = lock_path_of(path);

	/* The last holder may remove the file between our opening and locking it. */
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		/* NFS locks only what is open for writing. */
		int fd = open(lock_path, O_RDWR | O_CREAT | CAREFULLY, 0644);
		struct stat status;

		if (fd < 0)
			return 0;
		if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
			close(fd);
			return refuse(path, error);
		}
		if (fstat(fd, &status) == 0 && status.st_nlink) {
			*claim = (struct claim){mem_string(lock_path), fd};
			return 0;
		}
		close(fd);
	}
	return refuse(path, error);
}

void claim_release(struct claim *claim)
{
	if (!claim->lock_path)
		return;
	unlink(claim->lock_path);
	close(claim->fd);
	free(claim->lock_path);
	*claim = (struct claim){0};
}
