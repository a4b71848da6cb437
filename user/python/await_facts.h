/* What the innermost frames of a suspended asyncio task tell of its wait. */
#pragma once

#include "python/code_cache.h"

/*
 * The other end of the connection on which the frame waits, as LABEL_PEER has it; or NULL. It is known for
 * the streams of asyncio, anyio and aiohttp on asyncio's own loop. The caller frees it.
 */
char *await_peer(const struct py_reader *py, const struct py_code *code, u64 frame);
/* When the frame's asyncio.sleep() began, by the process's CLOCK_MONOTONIC; or 0. */
u64 await_began(const struct py_reader *py, const struct py_code *code, u64 frame);
