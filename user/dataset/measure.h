/* What a dataset's figures are: their unit, and how people read them. The caller frees each text. */
#pragma once

#include "base/memory.h"

struct measure {
	const char *unit;  /* Of a value, as JSON and pprof name it. */
	const char *noun;  /* "time", "count" or "size". */
	const char *title; /* Of a column of amounts. */
	bool is_weight;    /* A value is a sum of weights. Otherwise it is a number of samples. */
	bool is_time;      /* Weights are nanoseconds that were measured. */
	bool is_event;     /* Weights are occurrences of an event, or bytes. */
	char *(*value_text)(u64 value);
};

extern const struct measure measure_ticks;   /* Of the timer, in cpu mode. */
extern const struct measure measure_samples; /* At a rate that is not known. */
extern const struct measure measure_time;
extern const struct measure measure_events;
extern const struct measure measure_bytes;

/* Of nanoseconds: "12.3 s", "450 ms", "80 us". */
NEVER_NULL char *time_text(u64 time);
/* "1.14 GiB". */
NEVER_NULL char *bytes_text(u64 bytes);
