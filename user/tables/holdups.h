/* The recent time in which one thread could have run, but waited for a CPU or for the GIL. */
#pragma once

#include "profile/profile.h"

struct holdup {
	u64 began;
	u64 ended;
	u64 weight;
	u32 holder; /* The stack of the GIL's holder, down to its Python frames. */
	u32 stack;  /* The thread's own. */
	bool is_for_gil;
};

typedef VEC(struct holdup) holdup_vec;

struct holdup_sum {
	u64 for_cpu;
	u64 for_gil;
	u32 holder; /* The one with most of that, or 0. */
	u32 stack;  /* One of the thread's own, or 0. */
};

/* Takes a sample of either kind. They may come some seconds out of order. */
void holdups_add(holdup_vec *holdups, const struct profile *profile, const struct sample *sample);
struct holdup_sum holdups_between(const holdup_vec *holdups, u64 began, u64 ended);
