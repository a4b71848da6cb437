#include "stepper.h"

#include <elf.h>
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_INSTRUCTION 15

static void request(const struct stepper *stepper, enum __ptrace_request what, u64 address, u64 data)
{
	if (ptrace(what, stepper->pid, address, data))
		err(1, "ptrace request %d", what);
}

#ifdef ARCH_X86_64
static void fetch_registers(struct stepper *stepper)
{
	struct user_regs_struct r;

	request(stepper, PTRACE_GETREGSET, NT_PRSTATUS, (u64) & (struct iovec){&r, sizeof(r)});
	stepper->registers =
	        (struct registers){.pc = r.rip,
	                           .value = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
	                                     r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15}};
	stepper->thread_pointer = r.fs_base;
}

/* Where a call would have left its return address, had the last instruction been one; or 0. */
static u64 fresh_return_address(const struct stepper *stepper, const struct registers *before)
{
	u64 sp = stepper->registers.value[ARCH_SP];

	return sp == before->value[ARCH_SP] - 8 ? (u64)ptrace(PTRACE_PEEKDATA, stepper->pid, sp, 0) : 0;
}
#else
static void fetch_registers(struct stepper *stepper)
{
	struct user_regs_struct r;

	request(stepper, PTRACE_GETREGSET, NT_PRSTATUS, (u64) & (struct iovec){&r, sizeof(r)});
	request(stepper, PTRACE_GETREGSET, NT_ARM_TLS, (u64) & (struct iovec){&stepper->thread_pointer, 8});
	stepper->registers = (struct registers){.pc = r.pc};
	memcpy(stepper->registers.value, r.regs, sizeof(r.regs));
	stepper->registers.value[ARCH_SP] = r.sp;
}

static u64 fresh_return_address(const struct stepper *stepper, const struct registers *before)
{
	u64 link = stepper->registers.value[ARCH_RA_COLUMN];

	return link == before->pc + 4 ? link : 0;
}
#endif

/* Returns the signal that stopped the child, which it never gets; or 0 if it has ended well. */
static int await_stop(struct stepper *stepper)
{
	int status;

	if (waitpid((pid_t)stepper->pid, &status, 0) < 0)
		err(1, "waitpid");
	if (!WIFSTOPPED(status)) {
		if (status)
			errx(1, "the child ended with status %#x", status);
		return 0;
	}
	fetch_registers(stepper);
	stepper->registers.known = ~0U;
	stepper->registers.pc_is_exact = true;
	return WSTOPSIG(status);
}

void stepper_start(struct stepper *stepper, char **command)
{
	cpu_set_t here = {0};

	/* The two take turns, which is several times quicker on one CPU. */
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	*stepper = (struct stepper){.pid = (u32)fork()};
	if (!stepper->pid) {
		/* Where this is allowed, a failure repeats at the same addresses. */
		personality(ADDR_NO_RANDOMIZE);
		request(stepper, PTRACE_TRACEME, 0, 0);
		execv(command[0], command);
		err(127, "%s", command[0]);
	}
	if (await_stop(stepper) != SIGTRAP)
		errx(1, "%s did not start", command[0]);
	request(stepper, PTRACE_SETOPTIONS, 0, PTRACE_O_EXITKILL);
}

bool stepper_find_stretch(struct stepper *stepper)
{
	vec_free(&stepper->calls);
	request(stepper, PTRACE_CONT, 0, 0);

	int signal = await_stop(stepper);

	if (signal && signal != SIGUSR1)
		errx(1, "the child got signal %d", signal);
	return signal;
}

bool stepper_step(struct stepper *stepper)
{
	struct registers before = stepper->registers;

	request(stepper, PTRACE_SINGLESTEP, 0, 0);

	int signal = await_stop(stepper);

	if (signal == SIGUSR2)
		return false;
	if (signal != SIGTRAP)
		errx(1, "the child got signal %d within a stretch", signal);

	u64 pc = stepper->registers.pc;
	u64 address = fresh_return_address(stepper, &before);

	if (address - before.pc - 1 < LONGEST_INSTRUCTION && address != pc)
		vec_push(&stepper->calls, (struct open_call){address, before.value[ARCH_SP]});
	else if (stepper->calls.len && vec_last(&stepper->calls).return_address == pc &&
	         vec_last(&stepper->calls).sp == stepper->registers.value[ARCH_SP])
		stepper->calls.len--;
	return true;
}
