/* The labels of a sleeping thread's samples. */
#pragma once

#include "bpf/contract.h"
#include "profile/profile.h"

u32 wait_labels(struct profile *profile, const struct wait_cause *cause);
