/* Two recordings' endpoints, compared for each request, so that more traffic is no change. */
#pragma once

#include "base/text.h"
#include "diff/diff_model.h"

/* Does nothing unless both have requests of some endpoint, and the user has left the scale to us. */
void diff_requests_compare(struct diff *diff);
void diff_requests_free(struct diff *diff);
/* Where the mix of endpoints has changed, a function may have more time although nothing got slower. */
void diff_requests_discount(struct diff *diff);
/* Appends the traffic, then each endpoint that has changed. */
void diff_requests_describe(const struct diff *diff, text_vec *sentences);
