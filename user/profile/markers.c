#include "profile/markers.h"

static const struct marker_info markers[MARKER_COUNT] = {
        [MARKER_OTHER] = {.text = "[unknown]"},
        [MARKER_TRUNCATED] = {.text = "[truncated]", true, COUNTER_CUT_TOO_DEEP},
        [MARKER_NO_TABLE] = {.text = "[unknown: unwind table not ready]", true, COUNTER_CUT_NO_TABLE},
        [MARKER_NO_CFI] = {.text = "[unknown: no unwind info]", true, COUNTER_CUT_NO_CFI},
        [MARKER_STACK_UNREADABLE] = {.text = "[unknown: stack unreadable]",
                                     true,
                                     COUNTER_CUT_STACK_UNREADABLE},
        [MARKER_WRONG_CFI] = {.text = "[unknown: wrong unwind info]", true, COUNTER_CUT_WRONG_CFI},
        [MARKER_CODE_REPLACED] = {.text = "[unknown: code was replaced]", true, COUNTER_CUT_CODE_REPLACED},
        [MARKER_CHAIN_BROKEN] = {.text = "[unknown: Python frame chain broken]",
                                 true,
                                 COUNTER_CUT_CHAIN_BROKEN},
        [MARKER_FRAMES_UNREADABLE] = {.text = "[unknown: Python frames unreadable]",
                                      true,
                                      COUNTER_CUT_FRAMES_UNREADABLE},
        [MARKER_PYTHON_NOT_READY] = {.text = "[unknown: Python frames not read yet]",
                                     true,
                                     COUNTER_CUT_PYTHON_NOT_READY},
        [MARKER_NO_THREAD_STATE] = {.text = "[unknown: no Python thread state]",
                                    true,
                                    COUNTER_CUT_NO_THREAD_STATE},
        [MARKER_GREENLET_SWITCH] = {.text = "[unknown: greenlet switch]", true, COUNTER_CUT_GREENLET_SWITCH},
        [MARKER_NAME_UNREADABLE] = {.text = "[unknown: Python name not readable]",
                                    true,
                                    COUNTER_CUT_NAME_UNREADABLE},
        [MARKER_NOT_SAMPLED] = {.text = "[unknown: not sampled]", true},
        [MARKER_HOLDER_NOT_SAMPLED] = {.text = "[unknown: holder not sampled]", true},
        [MARKER_RUNNABLE] = {.text = "[runnable]"},
        [MARKER_SLEEPING] = {.text = "[sleeping]"},
        [MARKER_GIL_WAIT] = {.text = "[GIL wait]"},
        [MARKER_GIL_HOLDER] = {.text = "[GIL held by]"},
        [MARKER_GC] = {.text = "[gc]"},
        [MARKER_GREENLET] = {.text = "[greenlet]"},
        [MARKER_TASK] = {.text = "[task"},
        [MARKER_SEVERAL_WAITERS] = {.text = "[awaited by several tasks]"},
        [MARKER_NO_PYTHON] = {.text = "[no Python frames]"},
        [MARKER_PROCESS] = {.text = "[process "},
        [MARKER_THREAD] = {.text = "[thread "},
        [MARKER_AWAITING] = {.text = "[awaiting]"},
        [MARKER_AWAITS_CHANGED] = {.text = "[unknown: changed while it was read]",
                                   true,
                                   COUNTER_CUT_AWAITER_UNREAD},
        [MARKER_AWAITER_UNREAD] = {.text = "[unknown: awaiter not read]", true, COUNTER_CUT_AWAITER_UNREAD},
        [MARKER_WOKEN_BY] = {.text = "[woken by]"},
        [MARKER_POOL] = {.text = "[pool thread, caller inferred]"},
        [MARKER_WORKER_PROCESS] = {.text = "[worker process, caller inferred]"},
        [MARKER_FOR_COROUTINE] = {.text = "[in a greenlet, caller inferred]"},
};

const struct marker_info *marker_info(enum marker_kind kind)
{
	return &markers[kind];
}

enum marker_kind marker_of_text(const char *text)
{
	for (enum marker_kind kind = 0; kind < MARKER_COUNT; kind++)
		if (text_starts_with(text, markers[kind].text))
			return kind;
	return MARKER_OTHER;
}
