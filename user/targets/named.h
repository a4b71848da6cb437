/* The processes that the user named. A pidfd holds each, so a PID that is reused is not mistaken for it. */
#pragma once

#include "targets/tracker.h"

struct named {
	VEC(int) fds; /* Each becomes readable when its process has ended. */
};

/* Fails if a PID is not that of a living process. */
int named_open(struct named *named, const struct selection *selection, struct error *error);
/* Accepts a zeroed struct. */
void named_close(struct named *named);
bool named_have_ended(const struct named *named);

/* After the first scan: fails if there is no Python among them and their descendants that we could sample. */
int named_check_python(struct tracker *tracker, struct error *error);
