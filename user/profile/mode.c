#include "profile/mode.h"

#define RUNNING (1 << STATE_RUNNING)
#define GIL_WAIT (1 << STATE_GIL_WAIT)
#define WAITING (1 << STATE_RUNNABLE | 1 << STATE_SLEEPING | GIL_WAIT)

static const struct mode modes[MODE_COUNT] = {
        [MODE_CPU] = {"cpu", "cpu", "of CPU time", RUNNING, .sees_running = true},
        [MODE_OFF_CPU] = {"off-cpu", "off_cpu", "off the CPU", WAITING, .is_timed = true},
        [MODE_WALL] = {"wall", "wall", "of wall time", RUNNING | WAITING, .is_timed = true,
                       .sees_running = true},
        [MODE_GIL_WAIT] = {"gil-wait", "gil_wait", "waiting for the GIL", GIL_WAIT, .is_timed = true,
                           .sees_running = true, .shows_holder = true},
};

const struct mode *mode_info(enum profile_mode mode)
{
	return &modes[mode];
}

bool mode_gives(enum profile_mode recorded, enum profile_mode wanted)
{
	return !(modes[wanted].states & ~modes[recorded].states) &&
	       modes[recorded].sees_running >= modes[wanted].sees_running;
}
