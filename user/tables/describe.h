/* The words for a reading and its numbers, so that every output says the same. The caller frees each. */
#pragma once

#include "tables/owner_totals.h"

/* The time that a value stands for, or the bare count if that is not known. */
NEVER_NULL char *describe_amount(const struct reading *reading, u64 value);
/* "app.py:12" with the whole path, or the object of a native frame that has no line. May be empty. */
NEVER_NULL char *describe_place(const struct profile *profile, u32 frame);
/* The name for people: "<module shop.cart>" for "<module>", and "forward@12" for one of two in a file. */
NEVER_NULL char *describe_function(const struct profile *profile, u32 frame);
/* That, with its file or object: "handle (/srv/app.py)". */
NEVER_NULL char *describe_frame(const struct profile *profile, u32 frame);
/* A function that my code calls, with its package or object: "QuerySet.get (django)". */
NEVER_NULL char *describe_call(const struct profile *profile, u32 frame);
/* The name as it was recorded, with its line if it has one: "handle:12". */
NEVER_NULL char *describe_name(const struct profile *profile, u32 frame);
/* The start of the id, as container tools show it. */
NEVER_NULL char *describe_container(const struct profile *profile, const struct profile_process *process);

/* What was recorded: "gunicorn app.py (pid 12, Python 3.13.1)", "gunicorn (4 processes)". */
NEVER_NULL char *describe_subject(const struct reading *reading, const struct owner_totals *owners);
/* When, where and how: "2026-03-01 03:00:00 UTC on web1, 30.0 s in cpu mode at 99 Hz". */
NEVER_NULL char *describe_recording(const struct reading *reading);
/* How much: the time, how many cores that is, and how long the GIL was held. */
NEVER_NULL char *describe_load(const struct reading *reading, const struct owner_totals *owners);
/* The time that is left out of the percentages, since it is idle or out of focus. May be empty. */
NEVER_NULL char *describe_left_out(const struct reading *reading);
/* Appends a sentence for each reason to distrust the numbers: lost samples, throttling, cut stacks. */
void describe_warnings(const struct reading *reading, text_vec *warnings);

/* The share of the reading's duration, at most 1, for which the process or thread held the GIL. */
double describe_gil_share(const struct reading *reading, const struct owner_total *entry);
/* Whether the mode sees running threads, without which there is no such share. */
bool describe_knows_gil(const struct reading *reading);
