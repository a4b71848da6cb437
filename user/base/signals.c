#include "base/signals.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define LOOK_INTERVAL_MS 100
/* A reader that is merely slow takes something within this many looks. */
#define PATIENCE 5

struct pipe_end {
	int fd;
	int looks; /* In vain, with a signal pending. At PATIENCE the pipe is given up for good. */
};

int signals_take(int fd, bool *from_terminal)
{
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	if (from_terminal)
		*from_terminal = info.ssi_code == SI_KERNEL && info.ssi_signo == SIGINT;
	return (int)info.ssi_signo;
}

bool signals_pending(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

/* The descriptor may be shared with other processes, so it stays blocking; with room, PIPE_BUF bytes always
 * fit. */
static ssize_t write_to_pipe(void *cookie, const char *bytes, size_t size)
{
	struct pipe_end *end = cookie;
	struct pollfd pipe = {.fd = end->fd, .events = POLLOUT};
	size_t done = 0;

	while (done < size) {
		errno = EINTR;
		if (end->looks == PATIENCE)
			break;
		if (poll(&pipe, 1, LOOK_INTERVAL_MS) <= 0) {
			end->looks += signals_pending();
			continue;
		}

		ssize_t written = write(pipe.fd, bytes + done, MIN(size - done, PIPE_BUF));

		if (written < 0 && errno != EAGAIN)
			break;
		done += (size_t)MAX(written, 0);
		end->looks = 0;
	}
	return (ssize_t)done;
}

static int close_pipe(void *cookie)
{
	SCOPED(mem_release) struct pipe_end *end = cookie;

	return close(end->fd);
}

static bool is_pipe(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

FILE *signals_fdopen(int fd)
{
	if (!is_pipe(fd))
		return fdopen(fd, "w");
	return fopencookie(mem_copy(&(struct pipe_end){.fd = fd}, sizeof(struct pipe_end)), "w",
	                   (cookie_io_functions_t){.write = write_to_pipe, .close = close_pipe});
}

int signals_open(void)
{
	struct sigaction hang_up;
	sigset_t stops;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	/* Under nohup, a hang-up is not meant to stop us. */
	if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
		sigaddset(&stops, SIGHUP);
	sigprocmask(SIG_BLOCK, &stops, NULL);

	static struct pipe_end errors = {.fd = STDERR_FILENO};
	FILE *messages = is_pipe(errors.fd)
	                         ? fopencookie(&errors, "w", (cookie_io_functions_t){.write = write_to_pipe})
	                         : NULL;

	if (messages && setvbuf(messages, NULL, _IONBF, 0) == 0)
		stderr = messages;
	return signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
}
