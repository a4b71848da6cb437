/* The rules, by the file that has them. Each adds at most a few findings about one service. */
#pragma once

#include "findings/inquiry.h"

typedef void rule_fn(struct inquiry *q);

/* endings.c */
rule_fn rule_ending, rule_stopped;
/* limits.c */
rule_fn rule_cpu_quota, rule_busy_host, rule_memory_pressure;
/* queues.c */
rule_fn rule_busy_workers, rule_full_pool, rule_full_threads;
/* contention.c */
rule_fn rule_hang, rule_lock, rule_async_lock, rule_gil;
/* waiting.c */
rule_fn rule_slow_peer, rule_slow_wait, rule_query_loop, rule_lazy_loads;
/* loops.c */
rule_fn rule_blocked_loop, rule_starved_loop, rule_straggler;
/* waste.c */
rule_fn rule_collector, rule_exceptions, rule_pickling, rule_imports;
/* slowest.c */
rule_fn rule_slow_requests, rule_long_requests;
/* growth.c */
rule_fn rule_growth;
