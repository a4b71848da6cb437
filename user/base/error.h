/*
 * A function that can fail returns 0 or a negative errno. If it takes a struct error, it also leaves
 * a message there that names the object, the cause and the remedy.
 */
#pragma once

#include <errno.h>

#include "base/types.h"

struct error {
	char text[1024];
};

void error_describe(struct error *error, const char *format, ...) PRINTF(2, 3);

/* Evaluates to -code. The code is read first, so it may be errno. */
#define FAIL(error, code, ...)                                                                               \
	({                                                                                                   \
		int failure_code = (code);                                                                   \
		error_describe(error, __VA_ARGS__);                                                          \
		failure_code > 0 ? -failure_code : -EIO;                                                     \
	})

/* Writes "pyebpf: MESSAGE" as one line on stderr, with control characters escaped. */
void notice(const char *format, ...) PRINTF(1, 2);
/* For what is said of an input, which may be read several times. */
void notice_once(const char *format, ...) PRINTF(1, 2);
