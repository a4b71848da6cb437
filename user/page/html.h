/* The interactive pages. Write errors are left in ferror(out). */
#pragma once

#include "diff/diff.h"
#include "findings/findings.h"

/*
 * The page opens at the reading, which the policy has made of the inputs, with bins. It also holds their
 * other modes and events, and the waiting of tasks. To make room for those, the reading and the sequence are
 * freed.
 */
void html_write(struct reading *reading, struct sequence *sequence, struct inputs inputs,
                struct policy policy, FILE *out);
/* The red and blue page, with the findings of its later side. */
void html_write_diff(const struct diff *diff, const found_vec *findings, FILE *out);
