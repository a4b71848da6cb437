/*
 * gather(), wait_for() and task groups tie a task to its awaiter with a Python callback, which keeps the
 * awaiter in a closure or an attribute. BPF cannot look names up. So that is done here, once for each such
 * function, and the pointers that were followed become its struct await_route. In the same way a route leads
 * from the frame in which a pool's thread runs a job, to the future for which the job's asker waits.
 */
#pragma once

#include "python/code_cache.h"

/* Whether it is one of those functions. */
bool await_route_is_known(const struct py_code *code);
/* Adds a route from a live callback that has that code. Returns false if there is none, or nothing new. */
bool await_route_learn(struct py_asyncio *asyncio, const struct py_reader *py, const struct py_code *code,
                       u64 callback);
/* Where such a callback leads now, or 0. */
u64 await_route_follow(const struct py_reader *py, u64 callback);

/* Whether it is a function in which a pool's thread runs a job. */
bool await_route_runs_jobs(const struct py_code *code);
/* As await_route_learn(), from a live frame. It takes a job that a task has asked for. */
bool await_route_learn_job(struct py_asyncio *asyncio, const struct py_reader *py, const struct py_code *code,
                           u64 frame);
