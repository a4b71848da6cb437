/*
 * The signals that ask us to stop. A command that has a file to finish blocks them, and looks for them when
 * it suits. It must then never wait without end, so whatever may wait for long asks signals_pending() as it
 * does.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/*
 * Blocks SIGINT, SIGTERM and SIGHUP, and returns a descriptor that is readable while one is pending. Failed
 * writes become errors and not signals. Call it before any thread starts.
 */
int signals_open(void);
/* The next one that is pending, or 0. `from_terminal` says that its whole process group got it; it may be
 * NULL. */
int signals_take(int fd, bool *from_terminal);
bool signals_pending(void);

/* As fdopen() for writing, but once a signal is pending, a write to a pipe that nobody reads fails with
 * EINTR. */
FILE *signals_fdopen(int fd);
