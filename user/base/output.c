#include "base/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/claim.h"
#include "base/clock.h"
#include "base/signals.h"
#include "base/stream.h"
#include "base/text.h"

bool invoking_user(uid_t *uid, gid_t *gid)
{
	const char *uid_text = getenv("SUDO_UID");
	const char *gid_text = getenv("SUDO_GID");
	u64 user;
	u64 group;

	if (getuid() != 0 || !uid_text || !gid_text || !text_to_uint(uid_text, 1, UINT32_MAX - 1, &user) ||
	    !text_to_uint(gid_text, 0, UINT32_MAX - 1, &group))
		return false;
	*uid = (uid_t)user;
	*gid = (gid_t)group;
	return true;
}

int output_failed(const struct output *output, struct error *error)
{
	int code = errno ? errno : EIO;
	bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;

	if (code == EINTR)
		return FAIL(
		        error, code,
		        "gave up writing %s, which nobody reads; start its reader, or name a file with -o",
		        output->path);
	return FAIL(error, code, "cannot write %s: %s; %s", output->path, strerror(code),
	            code == EMFILE ? "raise the limit with 'ulimit -n 4096'"
	            : full         ? "free some space, or choose another place with -o"
	                           : "choose another place with -o");
}

static char *beside(const char *path, const char *name)
{
	return mem_format("%.*s%s", (int)(text_basename(path) - path), path, name);
}

static int create_unnamed(struct output *output)
{
	SCOPED(mem_release) char *directory = beside(output->path, ".");
	/* Giving it a name takes /proc. */
	int fd = access("/proc/self/fd", X_OK) == 0 ? open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)
	                                            : -1;
	uid_t uid;
	gid_t gid;

	if (fd < 0) {
		output->temporary = beside(output->path, ".pyebpf-XXXXXX");
		fd = mkostemp(output->temporary, O_CLOEXEC);
	}
	output->is_unpublished = fd >= 0;
	if (fd >= 0 && invoking_user(&uid, &gid) && fchown(fd, uid, gid) != 0)
		notice("%s stays root's: its file system refuses a change of owner", output->path);
	return fd;
}

static int adopt(struct output *output, int fd, struct error *error)
{
	output->file = fd < 0 ? NULL : signals_fdopen(fd);
	if (output->file)
		return 0;

	int result = output_failed(output, error);

	fd_release(&fd);
	output_close(output);
	return result;
}

int output_create(struct output *output, const char *path, struct error *error)
{
	*output = (struct output){.path = mem_string(path)};
	return adopt(output, create_unnamed(output), error);
}

int output_open(struct output *output, const char *path, struct error *error)
{
	bool is_stdout = !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
	int fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : stream_open(path);

	if (fd < 0 && errno == ENOENT && path && *path) {
		int result = claim_check(path, error);

		*output = (struct output){0};
		return result ? result : output_create(output, path, error);
	}

	int code = errno;

	*output =
	        (struct output){.path = mem_string(is_stdout ? "standard output" : path), .is_stream = true};
	errno = code;
	return adopt(output, fd, error);
}

int output_spare(const struct output *output, const char *input, struct error *error)
{
	struct stat written;
	struct stat read;

	if (output->is_stream || lstat(output->path, &written) != 0)
		return 0;
	if (strcmp(input, output->path) != 0 &&
	    ((strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &read) : stat(input, &read)) != 0 ||
	     read.st_dev != written.st_dev || read.st_ino != written.st_ino))
		return 0;
	return FAIL(error, EINVAL,
	            "%s is the input, and writing there would destroy it; choose another name with -o",
	            output->path);
}

/* A link cannot replace a file, so it gets a name of its own for a moment. */
static bool name_unnamed(struct output *output)
{
	SCOPED(mem_release) char *source = mem_format("/proc/self/fd/%d", fileno(output->file));
	SCOPED(mem_release)
	char *name = mem_format(".pyebpf-%d-%" PRIx64, getpid(), clock_read(CLOCK_REALTIME));

	output->temporary = beside(output->path, name);
	return linkat(AT_FDCWD, source, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) == 0;
}

int output_publish(struct output *output, bool keep_old, struct error *error)
{
	if (fflush(output->file) != 0 || ferror(output->file))
		return output_failed(output, error);
	if (!output->is_unpublished)
		return 0;
	if (!output->temporary && !name_unnamed(output))
		return output_failed(output, error);

	SCOPED(mem_release) char *old = mem_format("%s.old", output->path);

	if (keep_old && rename(output->path, old) != 0 && errno != ENOENT)
		return FAIL(error, errno,
		            "cannot keep the earlier %s as %s: %s; move it, or choose another name with -o",
		            output->path, old, strerror(errno));
	if (rename(output->temporary, output->path) != 0)
		return output_failed(output, error);
	output->is_unpublished = false;
	return 0;
}

void output_close(struct output *output)
{
	if (output->file)
		fclose(output->file);
	if (output->is_unpublished && output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){0};
}
