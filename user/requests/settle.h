/* Passes on the work that has ended as samples: see profile/request.h. */
#pragma once

#include "requests/ledger.h"

/* Call it about once a second. Every sample before `complete_to` must have been confirmed. */
void settle_requests(struct ledger *ledger, u64 complete_to);
/* Passes on all that is left, as of the time at which the recording has ended. */
void settle_last_requests(struct ledger *ledger, u64 ended);
