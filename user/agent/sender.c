#include "agent/sender.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/curl.h"
#include "base/account.h"
#include "dataset/load.h"

#define NOBODY 65534

struct job {
	const struct endpoint *endpoint;
	int socket;
	u32 settled;
};

/* A number, and a descriptor beside it. */
struct parcel {
	struct msghdr message;
	struct iovec data;
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8)));
};

static void parcel_init(struct parcel *parcel, u32 *number)
{
	*parcel = (struct parcel){.data = {.iov_base = number, .iov_len = sizeof(*number)}};
	parcel->message = (struct msghdr){.msg_iov = &parcel->data,
	                                  .msg_iovlen = 1,
	                                  .msg_control = parcel->control,
	                                  .msg_controllen = sizeof(parcel->control)};
}

static void tell(int socket, struct send_report report, const char *text)
{
	snprintf(report.text, sizeof(report.text), "%.*s", (int)sizeof(report.text) - 1, text);
	send(socket, &report, sizeof(report), MSG_NOSIGNAL);
}

static enum send_outcome outcome_of(const struct protocol *protocol, u32 status)
{
	if (!status || protocol->is_passing(status))
		return SEND_FAILED;
	return status < 300 ? SEND_ACCEPTED : SEND_REFUSED;
}

static bool post(void *context, const byte_vec *body)
{
	struct job *job = context;
	const struct protocol *protocol = job->endpoint->protocol;

	if (job->settled) {
		job->settled--;
		return true;
	}

	struct response response = curl_post(job->endpoint, body);
	struct send_report report = {outcome_of(protocol, response.status), response.status,
	                             response.retry_after, ""};
	SCOPED(mem_release) char *decoded = NULL;

	if (report.outcome == SEND_ACCEPTED && protocol->rejection)
		decoded = protocol->rejection((const u8 *)response.body, response.size);
	if (decoded)
		report.outcome = SEND_REFUSED;
	if (response.status >= 300)
		decoded = protocol->complaint((const u8 *)response.body, response.size);

	const char *text = decoded ? decoded : response.body;

	if (response.status && endpoint_is_quoted(job->endpoint, text, strlen(text)))
		text = "(the answer quotes a header, and is withheld)";
	tell(job->socket, report, text);
	free(response.body);
	return report.outcome != SEND_FAILED;
}

/* Sends the capture as the filter reads it, and sets `mode` to that reading's. Returns whether to go on. */
static bool send_reading(struct job *job, FILE *file, const struct filter *filter, enum profile_mode *mode)
{
	const struct endpoint *endpoint = job->endpoint;
	SCOPED(dataset_free) struct dataset dataset;
	struct error error;

	dataset_init(&dataset, filter, false);
	dataset.request_detail = endpoint->protocol->keeps_traces ? DETAIL_TRACE : DETAIL_NONE;
	if (fseek(file, 0, SEEK_SET) != 0 || dataset_read(&dataset, file, "a capture to send", &error)) {
		tell(job->socket, (struct send_report){.outcome = SEND_UNREADABLE}, "it is damaged");
		return false;
	}
	dataset_finish(&dataset);
	*mode = dataset.profile.info.mode;
	return protocol_split(endpoint->protocol, &dataset, &endpoint->options->labels, post, job);
}

/* A backend cannot get CPU time out of a wall profile, as our own readers do, so it is sent both. */
static void send_capture(struct job *job, FILE *file)
{
	enum profile_mode mode = MODE_CPU;
	bool going = send_reading(job, file, NULL, &mode);

	if (going && mode == MODE_WALL)
		going = send_reading(job, file, &(struct filter){.has_mode = true, .mode = MODE_CPU}, &mode);
	if (going)
		tell(job->socket, (struct send_report){.outcome = SEND_DONE}, "");
}

/* A process for each capture gives its memory back, and one that crashes costs only that capture. */
static void run_job(struct job *job, int capture)
{
	pid_t worker = fork();
	int status;

	if (worker == 0) {
		FILE *file = fdopen(capture, "r");

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (file)
			send_capture(job, file);
		_exit(!file);
	}
	if (worker < 0 || waitpid(worker, &status, 0) != worker)
		tell(job->socket, (struct send_report){.outcome = SEND_FAILED}, "cannot start a process");
	else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		tell(job->socket, (struct send_report){.outcome = SEND_FAILED}, "its encoder was killed");
	else if (status)
		tell(job->socket, (struct send_report){.outcome = SEND_UNREADABLE}, "its encoder crashed");
}

static void serve(struct job job)
{
	for (;;) {
		SCOPED(fd_release) int capture = -1;
		struct parcel parcel;

		parcel_init(&parcel, &job.settled);
		if (recvmsg(job.socket, &parcel.message, MSG_CMSG_CLOEXEC) <= 0 ||
		    !CMSG_FIRSTHDR(&parcel.message))
			return;
		memcpy(&capture, CMSG_DATA((struct cmsghdr *)parcel.control), sizeof(capture));
		run_job(&job, capture);
	}
}

static int drop_privileges(const char *user, struct error *error)
{
	SCOPED(account_free) struct account account = {0};
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[2] = {0};

	if (user && (!account_by_name(&account, user) || !account.uid))
		return FAIL(error, EINVAL, "--send-as '%s' is root or does not exist; name another user",
		            user);

	uid_t uid = user ? account.uid : NOBODY;
	gid_t gid = user ? account.gid : NOBODY;

	if ((user || !geteuid()) && uid != geteuid() &&
	    (setgroups(0, NULL) != 0 || setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0))
		return FAIL(error, errno,
		            "the sender cannot become user %u: %s; grant CAP_SETUID and CAP_SETGID", uid,
		            strerror(errno));
	if (syscall(SYS_capset, &header, none) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
		return FAIL(error, errno,
		            "the sender cannot give up its privileges: %s; allow capset() and prctl()",
		            strerror(errno));
	prctl(PR_SET_DUMPABLE, 0);
	return 0;
}

static int prepare(const struct delivery_options *options, struct error *error)
{
	int result = drop_privileges(options->user, error);

	/* After the change of user, which would clear it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "pyebpf-send");
	/* Ctrl-C is for the agent, which still has a capture to send. */
	setsid();
	for (u32 id = 0; id < PROTOCOL_COUNT; id++)
		unsetenv(protocol_get(id)->variable);
	if (!result && options->ca_file && access(options->ca_file, R_OK) != 0)
		return FAIL(error, errno,
		            "the sender cannot read --ca-file %s: %s; make it readable by user %u",
		            options->ca_file, strerror(errno), getuid());
	return result ? result : curl_check(error);
}

int sender_start(struct sender *sender, const struct endpoint *endpoint, struct error *error)
{
	struct send_report report = {.outcome = SEND_FAILED,
	                             .text = "the sender ended at once; look in dmesg"};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return FAIL(error, errno, "cannot make the sender's socket: %s; raise 'ulimit -n'",
		            strerror(errno));

	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);

		int result = prepare(endpoint->options, error);

		tell(ends[1], (struct send_report){.outcome = result ? SEND_FAILED : SEND_DONE},
		     result ? error->text : "");
		if (!result)
			serve((struct job){.endpoint = endpoint, .socket = ends[1]});
		_exit(0);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return FAIL(error, errno, "cannot start the sender: %s; raise 'ulimit -u'", strerror(errno));
	}
	*sender = (struct sender){.pid = pid, .socket = ends[0]};
	recv(sender->socket, &report, sizeof(report), 0);
	return report.outcome == SEND_DONE ? 0 : FAIL(error, EIO, "%s", report.text);
}

void sender_stop(struct sender *sender)
{
	if (!sender->pid)
		return;
	close(sender->socket);
	/* Without CAP_KILL, it ends by itself on finding the socket closed. */
	if (kill(sender->pid, SIGKILL) == 0)
		waitpid(sender->pid, NULL, 0);
	sender->pid = 0;
}

bool sender_submit(struct sender *sender, int capture, u32 settled)
{
	struct parcel parcel;
	struct cmsghdr header = {
	        .cmsg_len = CMSG_LEN(sizeof(capture)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};

	parcel_init(&parcel, &settled);
	memcpy(parcel.control, &header, sizeof(header));
	memcpy(parcel.control + CMSG_LEN(0), &capture, sizeof(capture));
	return sendmsg(sender->socket, &parcel.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

int sender_receive(struct sender *sender, struct send_report *report)
{
	ssize_t size = recv(sender->socket, report, sizeof(*report), MSG_DONTWAIT);

	if (size < 0 && errno == EAGAIN)
		return -EAGAIN;
	report->text[sizeof(report->text) - 1] = '\0';
	return size == sizeof(*report) && report->outcome < SEND_OUTCOME_COUNT ? 0 : -EPIPE;
}
