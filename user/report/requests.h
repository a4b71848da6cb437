/* What report and top say of requests. Each adds nothing if none were recorded. */
#pragma once

#include "base/json.h"
#include "report/sections.h"
#include "tables/endpoints.h"

/* The endpoints, the queues, why the slowest were slow, and each value. */
void report_requests(struct sheet *sheet, const struct reading *reading, size_t limit);
/* The endpoints and the values. */
void report_requests_briefly(struct sheet *sheet, const struct reading *reading, size_t limit);
/* The first table alone. */
void report_endpoints(struct sheet *sheet, const struct endpoints *endpoints, const char *title,
                      size_t limit);
/* Adds the keys "requests", "queues", "slowest_requests" and "requests_by". */
void report_requests_json(yajl_gen json, const struct reading *reading);
