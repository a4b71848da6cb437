/*
 * --requests: turns on sockets. On one that the process has accepted, a turn is a request: from its first
 * read to the last write before the next read. On one that it has connected, a turn is a round trip to a
 * peer. No byte that a client has sent is read.
 */
#pragma once

#include "serving.h"

enum socket_call {
	SOCKET_CALL_NONE,
	SOCKET_CALL_ACCEPT,
	SOCKET_CALL_READ,
	SOCKET_CALL_WRITE,
	SOCKET_CALL_WRITE_VECTOR,
	SOCKET_CALL_WRITE_MESSAGE,
	SOCKET_CALL_WRITE_FILE,
};

static const __u8 socket_calls[CALL_NUMBERS] = {
        CALL(43, 202) = SOCKET_CALL_ACCEPT,        /* accept */
        CALL(288, 242) = SOCKET_CALL_ACCEPT,       /* accept4 */
        CALL(0, 63) = SOCKET_CALL_READ,            /* read */
        CALL(19, 65) = SOCKET_CALL_READ,           /* readv */
        CALL(45, 207) = SOCKET_CALL_READ,          /* recvfrom */
        CALL(47, 212) = SOCKET_CALL_READ,          /* recvmsg */
        CALL(1, 64) = SOCKET_CALL_WRITE,           /* write */
        CALL(44, 206) = SOCKET_CALL_WRITE,         /* sendto */
        CALL(20, 66) = SOCKET_CALL_WRITE_VECTOR,   /* writev */
        CALL(46, 211) = SOCKET_CALL_WRITE_MESSAGE, /* sendmsg */
        CALL(40, 71) = SOCKET_CALL_WRITE_FILE,     /* sendfile */
};

enum tls_phase {
	TLS_UNKNOWN,
	TLS_ABSENT,
	TLS_GREETED, /* The next turn ends the handshake. */
	TLS_OPEN,
};

#define TLS_CHANGE_CIPHER 0x14
#define TLS_DATA 0x17
#define TLS_MAJOR_VERSION 3
/* TLS 1.3 sends its alerts as data of this length. */
#define TLS_ALERT_LENGTH 19
#define MESSAGE_VECTOR_OFFSET 16

static __always_inline __u32 socket_call(__u64 number)
{
	OPAQUE(number);
	return number < CALL_NUMBERS ? socket_calls[number] : SOCKET_CALL_NONE;
}

static __always_inline const struct sock *sock_of(const struct file *file)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

static __always_inline bool is_unix(const struct sock *sock)
{
	return BPF_CORE_READ((const struct sock_common *)sock, skc_family) == FAMILY_UNIX;
}

static __always_inline const struct file *called_file(struct walk *w)
{
	return file_of((const struct task_struct *)bpf_get_current_task(),
	               workspace_of(w)->call.arguments[0]);
}

/* Sets glance.socket.socket for the file of the call. Returns whether that is a socket, and now in the map.
 */
STEP(meet_socket)
{
	struct socket_event *event = &glance_of(w)->socket;
	const struct file *file = called_file(w);
	const struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (!file || (BPF_CORE_READ(inode, i_mode) & FILE_TYPE) != FILE_SOCKET)
		return 0;
	event->socket = BPF_CORE_READ(inode, i_ino);
	if (bpf_map_lookup_elem(&sockets, &event->socket))
		return 1;
	__builtin_memset(&event->peer, 0, sizeof(event->peer));
	describe_socket(sock_of(file), &event->peer);

	struct socket_turns turns = {.is_accepted = event->peer.is_accepted,
	                             .has_peer = event->peer.family != 0};

	return bpf_map_update_elem(&sockets, &event->socket, &turns, BPF_ANY) == 0;
}

static __always_inline struct socket_turns *met_socket(struct walk *w)
{
	return bpf_map_lookup_elem(&sockets, &glance_of(w)->socket.socket);
}

static __always_inline void send_socket_event(struct walk *w, enum socket_step step)
{
	struct glance *g = glance_of(w);

	g->socket.type = EVENT_SOCKET;
	g->socket.pid = w->sample.pid;
	g->socket.time = g->now;
	g->socket.tid = w->sample.tid;
	g->socket.step = step;
	g->socket.greenlet = g->outermost;
	send_request_event(w, &g->socket,
	                   step == SOCKET_ASKED ? sizeof(g->socket)
	                                        : __builtin_offsetof(struct socket_event, peer),
	                   step == SOCKET_READ && g->requests.wants_looks);
}

/* The new descriptor is in glance.size. */
STEP(after_accept)
{
	struct glance *g = glance_of(w);
	const struct sock *listener = sock_of(called_file(w));

	g->socket.backlog = is_unix(listener) ? BPF_CORE_READ(listener, sk_receive_queue.qlen)
	                                      : BPF_CORE_READ(listener, sk_ack_backlog);
	if (g->socket.backlog)
		send_socket_event(w, SOCKET_ACCEPTED);
	workspace_of(w)->call.arguments[0] = g->size;

	struct socket_turns *turns = RUN(meet_socket, w) ? met_socket(w) : 0;

	if (turns)
		turns->accepted_at = g->now;
	return 0;
}

static __always_inline void mark_work(struct thread_work *work, __u64 now)
{
	/* The rest of this run is added when the thread leaves the CPU. */
	work->ran = work->resumed_at - now;
	work->is_quiet = true;
}

STEP(after_read)
{
	struct glance *g = glance_of(w);
	struct socket_turns *turns = met_socket(w);
	struct thread_work *work = adopt_work(g->now);

	if (!turns || !work)
		return 0;

	bool begins = turns->is_accepted && turns->has_peer && (turns->wrote_last || !turns->turns);

	turns->wrote_last = false;
	if (!begins)
		return 0;

	const struct sock *sock = sock_of(called_file(w));
	__u32 jiffies = (__u32)bpf_jiffies64() -
	                BPF_CORE_READ((const struct inet_connection_sock *)sock, icsk_ack.lrcvtime);
	__u64 unread = is_unix(sock) || jiffies < 2 ? 0 : (__u64)jiffies * settings.jiffy;
	__u64 accepted_for = g->now - turns->accepted_at;

	g->socket.read.unread = unread;
	g->socket.read.unaccepted = unread > accepted_for ? unread - accepted_for : 0;
	turns->accepted_at = 0;
	turns->turns++;
	if (RUN(load_requests, w) && g->has_greenlets)
		RUN(take_glance, w);
	send_socket_event(w, SOCKET_READ);
	work->socket = g->socket.socket;
	work->held_up = work->done_at = 0;
	mark_work(work, g->now);
	begin_work(work, g->now);
	return 0;
}

/* Of the first write of a turn, by the header of the record that the server has sent. */
STEP(is_tls_own)
{
	const struct system_call *call = &workspace_of(w)->call;
	struct socket_turns *turns = met_socket(w);
	__u32 kind = socket_call(call->number);
	__u64 data = call->arguments[1];
	__u8 header[8] = {0};

	if (!turns || turns->tls == TLS_ABSENT || kind == SOCKET_CALL_WRITE_FILE)
		return 0;
	if (kind == SOCKET_CALL_WRITE_MESSAGE)
		data = read_word(w, data + MESSAGE_VECTOR_OFFSET);
	if (kind != SOCKET_CALL_WRITE)
		data = read_word(w, data);
	env_read(w, header, 5, data);

	bool is_record =
	        header[0] >= TLS_CHANGE_CIPHER && header[0] <= TLS_DATA && header[1] == TLS_MAJOR_VERSION;
	bool was_greeted = turns->tls == TLS_GREETED;

	turns->tls = !is_record                                   ? TLS_ABSENT
	             : header[0] != TLS_DATA && turns->turns == 1 ? TLS_GREETED
	                                                          : TLS_OPEN;
	return is_record &&
	       (was_greeted || header[0] != TLS_DATA || (!header[3] && header[4] == TLS_ALERT_LENGTH));
}

STEP(after_asking)
{
	struct glance *g = glance_of(w);

	__builtin_memset(&g->socket.peer, 0, sizeof(g->socket.peer));
	describe_socket(sock_of(called_file(w)), &g->socket.peer);
	g->socket.peer.kind = WAIT_SOCKET;
	if (RUN(load_requests, w)) {
		RUN(take_glance, w);
		RUN(note_call, w);
	}
	g->socket.task = g->task;
	send_socket_event(w, SOCKET_ASKED);
	return 0;
}

STEP(after_write)
{
	struct glance *g = glance_of(w);
	struct socket_turns *turns = met_socket(w);
	struct thread_work *work = adopt_work(g->now);

	if (!turns || !work || !turns->has_peer)
		return 0;

	bool is_first = !turns->wrote_last;

	turns->wrote_last = true;
	if (!turns->is_accepted) {
		work->is_quiet = false;
		return is_first && RUN(after_asking, w);
	}

	bool is_own = work->socket == g->socket.socket;

	/* A body that follows its headers was ready with them, however long it then waited for the GIL. */
	if (is_own &&
	    (!work->done_at || !work->is_quiet || work->ran + g->now - work->resumed_at >= SERVERS_OWN_NS)) {
		work->done_at = g->now;
		mark_work(work, g->now);
	}
	g->socket.answer.done_at = is_own ? work->done_at : g->now;
	g->socket.answer.held_up = is_own ? work->held_up : 0;
	g->socket.lacks_walk = work->lacks_walk;
	g->socket.is_tls_own = is_first && RUN(is_tls_own, w);
	send_socket_event(w, SOCKET_ANSWERED);
	return 0;
}

/* After begin_glance(), at the end of a call that has succeeded with the result in glance.size. */
static __always_inline int after_socket_call(struct walk *w)
{
	struct glance *g = glance_of(w);

	if (!RUN(fetch_user_registers, w) || !is_native_user(&workspace_of(w)->saved))
		return 0;

	__u32 kind = socket_call(workspace_of(w)->call.number);

	g->at_call = true;
	g->outermost = 0;
	if (kind == SOCKET_CALL_ACCEPT)
		return RUN(after_accept, w);
	if (!g->size || !RUN(meet_socket, w))
		return 0;
	return kind == SOCKET_CALL_READ ? RUN(after_read, w) : RUN(after_write, w);
}
