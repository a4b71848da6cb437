/*
 * Runs a child under ptrace, one instruction at a time through each stretch between a SIGUSR1 and a SIGUSR2
 * that it sends to itself. By watching calls and returns go by, it knows the native stack without any
 * unwind table. Every failure ends the program.
 */
#pragma once

#include "base/vec.h"
#include "bpf/contract.h"

struct open_call {
	u64 return_address;
	u64 sp; /* The caller's. */
};

struct stepper {
	u32 pid;
	struct registers registers;
	u64 thread_pointer;
	VEC(struct open_call) calls; /* Outermost first. The user adds those from before the stretch. */
};

void stepper_start(struct stepper *stepper, char **command);
/* Runs to the start of the next stretch. Returns false once the child has ended well. */
bool stepper_find_stretch(struct stepper *stepper);
/* Runs one instruction. Returns false at the end of the stretch. */
bool stepper_step(struct stepper *stepper);
