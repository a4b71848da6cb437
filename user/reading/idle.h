/*
 * Tells a thread or task that waits for work from one whose work waits. The first is idle.
 *
 * The rule: a sleeper is idle if it runs no code of the user's and serves no request or job. Code that only
 * started a service, such as a script that ends in `server.serve_forever()`, does not count. A consumer of
 * the user's own is idle too, while its queue is empty.
 *
 * An application that is installed as a package has no code that counts as the user's. So where a process
 * shows neither such code nor a known service, only its threads' sleeps, polls and locks are idle.
 */
#pragma once

#include "dataset/dataset.h"

/* Zeroed but for the dataset, whose frames' origins must be marked. */
struct idle_judge {
	const struct dataset *dataset;
	struct hashmap stacks;
	struct hashmap understood; /* The PIDs that show code of the user's, or a known service. */
	struct hashmap loops;      /* By thread id: whether its event loop has work. */
};

void idle_judge_free(struct idle_judge *judge);
/* Of a total of the dataset, or of one that it keeps apart. */
bool idle_is(struct idle_judge *judge, const struct total *total);

/* Whose an idle stack is, for people: a package, or a function of the user's. The caller frees it. */
NEVER_NULL char *idle_owner(const struct profile *profile, u32 stack);
