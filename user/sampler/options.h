/* What to sample, and how. */
#pragma once

#include "kernel/verifier_log.h"
#include "profile/profile.h"
#include "python/tables.h"
#include "targets/selection.h"

#define SAMPLER_MAX_HZ 100000

struct sampler_options {
	struct selection selection;
	enum profile_mode mode;
	u32 hz;
	u32 ring_bytes; /* 0 chooses by the rate and the number of CPUs. */
	struct py_version python_version;
	verifier_log_vec *verifier_logs; /* Filled as the programs load, unless NULL. */
	bool async;
	bool native_lines;
	bool ignore_kernel_bug;
};
