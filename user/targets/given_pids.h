/* The processes that the user named. A pidfd holds each, so a PID that is reused is not mistaken for it. */
#pragma once

#include "targets/tracker.h"

struct given_pids {
	VEC(int) fds; /* Each becomes readable when its process has ended. */
};

/* Fails if a PID is not that of a living process. */
int given_pids_open(struct given_pids *given, const struct selection *selection, struct error *error);
/* Accepts a zeroed struct. */
void given_pids_close(struct given_pids *given);
bool given_pids_have_ended(const struct given_pids *given);

/* After the first scan: fails if there is no Python among them and their descendants that we could sample. */
int given_pids_check_python(struct tracker *tracker, struct error *error);
