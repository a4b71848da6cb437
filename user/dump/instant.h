/*
 * What every thread was doing at one instant of a short wall recording. The instant is fixed beforehand, so
 * that it favours no state. A wait is measured, and so covers the instant or does not. Running is only
 * sampled: a thread that no wait covers was running, and is shown with its nearest tick.
 */
#pragma once

#include "profile/profile.h"

typedef VEC(struct sample) sample_vec;

/* Keeps one sample of each thread, in order of PID and thread id. No more than `cpus` of them are running. */
void instant_choose(const struct profile *profile, u64 instant, u32 cpus, sample_vec *samples);
