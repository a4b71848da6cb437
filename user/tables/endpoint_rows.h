/* The rows of the table of endpoints. */
#pragma once

#include "reading/reading.h"

/* With fewer requests, the 99th percentile would be the longest. */
#define FEWEST_FOR_P99 100

/* What time was spent on. The numbers are strings, and `kind` is 0 for the CPU. */
struct activity {
	u32 kind;
	u32 peer;
};

/* For each request, on average. */
struct endpoint_cost {
	struct activity on;
	double time;
	double trips;
};

/* What a slow request spends at one line beyond what the others do, on average. */
struct slow_cause {
	u32 line;
	struct activity on;
	double extra;
};

struct endpoint {
	u32 name;  /* A string. Of a value that is not known, 0. */
	u32 frame; /* Its handler, or 0. */
	u64 count;
	u64 unfinished; /* Not in the count. */
	u64 guessed;    /* In the count, though they were named only by their length. */
	u64 total;
	u64 p50, p99, longest; /* The first two are 0 if they are not known. */
	u64 queued_p50, queued_p99;
	u64 median; /* Of those that were seen. */
	double mean, deviation;
	bool is_quick;    /* It is ENDPOINT_QUICK. */
	bool is_estimate; /* Many of them are known only roughly. */
	bool has_quick;   /* More of its requests are among the quick ones, so the count is too low. */
	bool has_costs;
	double cpu;
	VEC(struct endpoint_cost) costs; /* Waits and peers, largest first. */
	u64 slow_count;
	double slow_mean, usual_mean;
	VEC(struct slow_cause) causes; /* Largest first. */
	id_vec requests;               /* Positions in the dataset's, shortest first. */
};

struct endpoints {
	const struct reading *reading;
	VEC(struct endpoint) rows; /* With the most time first. */
	u64 count;
	double under_way; /* How many at once, on average. */
	size_t workers;   /* The threads that served them; 0 if some share a thread. */
	u64 queued_p50, queued_p99;
	u8 queue; /* Where most of that time was spent. */
};
