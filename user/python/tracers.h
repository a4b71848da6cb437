/* The ids of the span that a tracer in a live process has made current. See objects.h. */
#pragma once

#include "python/objects.h"

struct py_span {
	unsigned __int128 trace; /* 0 if there is none. */
	u64 span;
};

/* Which words of ddtrace's native Span hold the ids, once that has been seen. Starts zeroed. */
struct native_span {
	u64 type;
	size_t trace, span;
};

/* Of OpenTelemetry's SDK or of ddtrace, in that Context. */
struct py_span tracers_current_span(const struct py_reader *py, u64 context, struct native_span *native);
