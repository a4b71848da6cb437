/* Charges each wait for the GIL to the stacks that were seen holding it meanwhile. Times are the samples'. */
#pragma once

#include "profile/copier.h"

struct gil_sighting {
	u64 time;
	u64 until; /* Later than `time` if the holder blocked with the GIL; UINT64_MAX while it still does. */
	u64 tstate;
	u32 tid;
	u32 stack;
};

struct gil_wait {
	struct sample sample;
	u64 began;  /* The sample's weight may stand for more than this one wait. */
	u64 holder; /* The thread state that had the GIL then. */
	u32 tid;
};

/* A process has several GILs if its sub-interpreters have their own. */
struct gil_id {
	u32 pid;
	u32 gil;
};

struct gil_ledger {
	struct profile *profile;
	struct hashmap by_gil;
};

void gil_ledger_init(struct gil_ledger *ledger, struct profile *profile);
/* Accepts a zeroed struct. */
void gil_ledger_free(struct gil_ledger *ledger);

void gil_ledger_sight(struct gil_ledger *ledger, struct gil_id gil, struct gil_sighting sighting);
/* Ends the thread's open sighting. */
void gil_ledger_resume(struct gil_ledger *ledger, struct gil_id gil, u32 tid, u64 time);
void gil_ledger_wait(struct gil_ledger *ledger, struct gil_id gil, struct gil_wait wait);

/* Passes on the waits that ended before the time, each with its holder's stack as the related one. */
void gil_ledger_settle(struct gil_ledger *ledger, u64 time, sample_fn *visit, void *context);
/* After the profile has been cleared: carries over what is still needed. */
void gil_ledger_rebase(struct gil_ledger *ledger, struct copier *copier);
