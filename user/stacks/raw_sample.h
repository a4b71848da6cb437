/* A sample as the walkers leave it, before any name is known. */
#pragma once

#include "base/types.h"
#include "bpf/contract.h"
#include "stacks/stack_copy.h"

struct raw_sample {
	const struct sample_event *head;
	const union stack_entry *python;
	const union stack_entry *native;
	const __u64 *kernel;
	const struct registers *registers; /* NULL unless user space is to go on with the native walk. */
	struct stack_copy stack;
	u32 native_frames;
	u32 frames_by_kernel; /* How many of them BPF unwound. */
	enum walk_end native_end;
};

static inline struct raw_sample raw_sample_of(const struct sample_event *head, struct stack_copy stack)
{
	const union stack_entry *python = (const void *)(head + 1);
	const union stack_entry *native = python + head->python_entries;
	const union stack_entry *kernel = native + head->native_frames;

	return (struct raw_sample){
	        .head = head,
	        .python = python,
	        .native = native,
	        .kernel = (const void *)kernel,
	        .registers = head->flags & SAMPLE_HAS_REGISTERS
	                             ? (const void *)(kernel + (head->kernel_frames + 1) / 2)
	                             : NULL,
	        .stack = stack,
	        .native_frames = head->native_frames,
	        .frames_by_kernel = head->native_frames,
	        .native_end = head->native_end,
	};
}
