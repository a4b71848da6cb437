/* Which frame of a request's stack is its handler, and what the endpoint is then called. */
#pragma once

#include "known/code.h"

/* How sure it is. Each decorator that was seen to be only that adds one to the last. */
enum handler_rank {
	HANDLER_NONE,
	HANDLER_INSTALLED, /* A framework has called it, and it is a library's, as an installed application
	                      is. */
	HANDLER_OUTERMOST, /* It is the first code of the user's beneath the server. */
	HANDLER_ROUTED,    /* It is the first beneath the framework's or the task queue's call. */
};

struct handler {
	u32 frame;
	u32 rank;
};

/* The frames are root first. */
struct handler handler_find(const struct profile *profile, const id_vec *frames);
/*
 * A frame that stands for the endpoint. It has the function's name, or that of a class-based view or task,
 * and the place of its definition.
 */
u32 handler_endpoint(struct profile *profile, u32 frame);
u32 handler_endpoint_named(struct profile *profile, const char *function, const char *file, u32 line);
