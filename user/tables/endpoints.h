/* Requests by endpoint, or by a value: how long they took, on what, and why the slowest were slow. */
#pragma once

#include "tables/endpoint_rows.h"

/* `key` is LABEL_ENDPOINT, or that of a value. */
void endpoints_init(struct endpoints *endpoints, const struct reading *reading, const char *key);
void endpoints_free(struct endpoints *endpoints);
/* Appends the keys of the values that any request has, as strings. */
void endpoints_list_keys(const struct reading *reading, id_vec *keys);
/* Appends the positions of the slowest requests, slowest first. */
void endpoints_list_slowest(const struct endpoints *endpoints, size_t limit, id_vec *positions);

/* "CPU", "lock", "socket 10.0.0.1:5432". The caller frees it. */
NEVER_NULL char *activity_describe(const struct profile *profile, struct activity activity);
/* "backlog", "worker", "loop" or "gil"; NULL for none. */
const char *queue_name(u8 queue);
