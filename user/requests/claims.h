/* Which request a stack belongs to, and what it says of that. */
#pragma once

#include "requests/ledger.h"

/* The call or the turn that a thread, or one of its greenlets, is in; or NULL. */
struct work *claims_of_thread(struct ledger *ledger, const struct server *server, u32 tid, u64 greenlet);
/* The id of the work that a sample shows, or 0. Call it in step with the sightings. */
u32 claims_of_sample(struct ledger *ledger, struct target *target, const struct sample_event *sample);
/* Likewise for frames that have just been read from outside. A suspended task or greenlet has no thread. */
u32 claims_of_chain(struct ledger *ledger, struct target *target, const struct chain_copy *chain, u32 tid);

struct claimed_stack {
	u32 id;
	u32 asker; /* The stack of the task for which it runs, or 0. */
	u32 stack;
	u64 time;
	u64 read_at; /* As in a finding. */
	bool sleeps;
};

/* The endpoint that a stack shows, as a finding. */
struct finding claims_name(struct ledger *ledger, struct server *server, struct claimed_stack claimed);
/* Takes in the name. Returns the id that a sample with this stack is to carry, or 0. */
u32 claims_confirm(struct ledger *ledger, struct claimed_stack claimed, bool is_sample);
