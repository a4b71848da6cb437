/* The agent's counters in Prometheus's text format, for node_exporter's textfile collector. */
#pragma once

#include "agent/delivery.h"
#include "agent/recorder.h"

/* Replaces the file in one step. Returns 0 or a negative errno. */
int metrics_write(const char *path, bool is_users_choice, const struct recorder *recorder,
                  const struct delivery *deliveries, size_t count);
