/* What a thread waits for: its system call, the kind of file that it named, and a socket's other end. */
#pragma once

#include "sample.h"

static __always_inline void call_read(void *memory, __u64 *word, __u64 address)
{
	__u64 got;

	(void)memory;
	if (bpf_probe_read_user(&got, sizeof(got), (const void *)address) == 0)
		*word = got;
}

#include "wait_call.h"

#define FILE_TYPE 0170000
#define FILE_SOCKET 0140000
#define FILE_PIPE 0010000
#define FILE_DEVICE 0020000
#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define UNIX_PATH_BYTES 108

/* A client's peer has the server's address. An accepted socket has it itself. */
static __always_inline void describe_unix_socket(const struct unix_sock *own, struct wait_cause *cause)
{
	const struct unix_sock *peer = (const struct unix_sock *)BPF_CORE_READ(own, peer);
	const struct unix_address *address = peer ? BPF_CORE_READ(peer, addr) : 0;

	cause->is_accepted = !address;
	if (peer && !address)
		address = BPF_CORE_READ(own, addr);
	if (!address)
		return;

	__u64 size = BPF_CORE_READ(address, len) - sizeof(__u16);

	OPAQUE(size);
	if (size > UNIX_PATH_BYTES)
		return;
	bpf_probe_read_kernel(cause->address, size,
	                      (const char *)address + bpf_core_field_offset(struct unix_address, name) +
	                              sizeof(__u16));
	cause->family = FAMILY_UNIX;
}

static __always_inline void describe_socket(const struct sock *sock, struct wait_cause *cause)
{
	const struct sock_common *common = (const struct sock_common *)sock;
	__u16 family = BPF_CORE_READ(common, skc_family);

	if (family == FAMILY_UNIX && bpf_core_field_exists(((struct unix_sock *)0)->peer))
		describe_unix_socket((const struct unix_sock *)sock, cause);
	if (family == FAMILY_INET)
		bpf_core_read(cause->address, 4, &common->skc_daddr);
	else if (family == FAMILY_INET6 && bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(cause->address, 16, &common->skc_v6_daddr);
	else
		return;
	cause->port = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
	cause->own_port = BPF_CORE_READ(common, skc_num);
	cause->family = cause->port ? family : 0;
	/* It inherits that from the socket that listens. */
	cause->is_accepted = BPF_CORE_READ(sock, sk_max_ack_backlog) != 0;
}

static __always_inline const struct file *file_of(const struct task_struct *task, __u32 descriptor)
{
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct file *file = 0;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

static __always_inline void describe_file(const struct task_struct *task, __u32 descriptor,
                                          struct wait_cause *cause)
{
	const struct file *file = file_of(task, descriptor);
	__u32 type = file ? BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE : 0;

	__builtin_memset(cause, 0, sizeof(*cause));
	cause->kind = type == FILE_SOCKET   ? WAIT_SOCKET
	              : type == FILE_PIPE   ? WAIT_PIPE
	              : type == FILE_DEVICE ? WAIT_DEVICE
	              : type                ? WAIT_DISK
	                                    : WAIT_UNKNOWN;
	if (type != FILE_SOCKET)
		return;

	const struct socket *socket = BPF_CORE_READ(file, private_data);

	describe_socket(BPF_CORE_READ(socket, sk), cause);
}

static __always_inline bool awaits_disk(const struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

/* Of the current thread, whose call the workspace holds. Returns the ports as thread_times has them. */
STEP(describe_wait)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	struct wait_cause *cause = &workspace_of(w)->wait.cause;
	struct wait_clue clue = wait_clue_of(0, &workspace_of(w)->call);

	describe_file(task, clue.descriptor, cause);
	wait_refine(cause, clue.kind, awaits_disk(task));
	return cause->port << 16 | cause->own_port;
}

STEP(read_wait_terms)
{
	struct workspace *space = workspace_of(w);

	space->wait.terms = wait_terms_of(0, &space->call, space->saved.sp);
	if (settings.wakers && w->py.innermost_locals)
		space->wait.terms.self =
		        read_word(w, w->py.innermost_locals) & ~(__u64)w->py.layout.reference_tag;
	return 0;
}

/* After the sample of a block. */
static __always_inline void send_wait(struct walk *w, struct thread_times *times)
{
	struct wait_event *event = &workspace_of(w)->wait;

	times->ports = RUN(describe_wait, w);
	RUN(read_wait_terms, w);
	event->type = EVENT_WAIT;
	event->pid = times->pid;
	event->tid = times->tid;
	event->time = times->left_at;
	if (event->cause.kind && bpf_ringbuf_output(&ring, event, sizeof(*event), BPF_RB_NO_WAKEUP))
		count(w->sample.cpu, COUNT_LOST_SWITCHES, 1);
}

/* When it came to a CPU, plus how long it has run since: the scheduler's clock, as of its last tick. */
static __always_inline __u64 last_ran_at(const struct task_struct *task)
{
	__u64 arrived = BPF_CORE_READ(task, sched_info.last_arrival);

	/* Only the fair scheduler keeps the length of a run. */
	return arrived && BPF_CORE_READ(task, prio) >= FIRST_FAIR_PRIORITY
	               ? arrived + BPF_CORE_READ(task, se.sum_exec_runtime) -
	                         BPF_CORE_READ(task, se.prev_sum_exec_runtime)
	               : 0;
}

/* For how long a thread has been off the CPU; 0 if the kernel does not say. */
static __always_inline __u64 time_off_cpu(const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->sched_info.last_arrival))
		return 0;

	__u64 then = last_ran_at(task);
	__u64 now = last_ran_at((const struct task_struct *)bpf_get_current_task());

	return then && now > then ? now - then : 0;
}
