/* All that the user, or an output, chooses about how captures are read. */
#pragma once

#include "dataset/dataset.h"
#include "reading/view.h"

enum audience {
	/* Stacks are tidied, a pool's work goes under its caller, and idle threads are left out. */
	FOR_PEOPLE,
	/* Stacks stay as they were recorded, and nothing is left out unless an option asks for that. */
	FOR_PROGRAMS,
};

struct policy {
	struct filter filter;
	struct view_options view;
	enum audience audience;
	bool counts_faults; /* Otherwise people get the bytes that page faults touched. */
	bool keeps_samples; /* For a format that shows each one. */
	bool keeps_bins;    /* For a coarse timeline. */
	bool keeps_latency; /* Totals are kept apart by how long their requests took. */
	struct watcher watcher;
};

/* The lens that chooses the samples which the policy asks for. */
static inline struct lens policy_lens(const struct policy *policy)
{
	bool for_people = policy->audience == FOR_PEOPLE;
	/* A format of whole stacks keeps tasks apart by their root. A thread's timeline has no room for them.
	 */
	bool takes_awaits = !for_people && !policy->keeps_samples && !policy->filter.awaiting;

	return (struct lens){.awaiting = takes_awaits ? AWAITING_TOO : policy->filter.awaiting,
	                     .event = policy->view.event,
	                     .prefers_bytes = for_people && !policy->counts_faults,
	                     .keeps_pools_apart =
	                             policy->view.pools ? policy->view.pools == POOLS_OWN : !for_people};
}
