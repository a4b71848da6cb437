/* bpf/wait_call.h for user space. Its `memory` is a struct remote. */
#pragma once

#include <linux/types.h>

#include "process/remote.h"

static inline void call_read(void *memory, __u64 *word, __u64 address)
{
	u64 got;

	if (remote_read(memory, address, &got, sizeof(got)))
		*word = got;
}

#include "bpf/wait_call.h"
