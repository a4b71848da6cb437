/*
 * The requests of a dataset. A capture says what a request was only after its samples, so those are held
 * back, and with them all that follow: some tables need samples in their order.
 */
#pragma once

#include "profile/request.h"

/* Which requests count. All zeroes keeps every one, and the samples outside requests too. */
struct request_filter {
	const char *endpoint; /* A pattern for its name, or KEY=PATTERN for one of its values. */
	u64 slower_than;
};

static inline bool request_filter_is_set(const struct request_filter *filter)
{
	return filter->endpoint || filter->slower_than;
}

/* What samples are labelled with, besides their request's endpoint and values. */
enum request_detail {
	DETAIL_NONE,
	DETAIL_TRACE,
	DETAIL_LATENCY,
};

#define LABEL_TRACE "trace_id"
#define LABEL_SPAN "span_id"
#define LABEL_LATENCY "latency_class"

struct request {
	u64 ended;
	u64 duration;
	u64 queued;
	struct trace_ids trace;
	u32 thread;
	u32 frame; /* Its handler's, or 0. */
	u32 labels;
	u32 count; /* How many it stands for; 0 unless all of it was recorded. */
	u8 kind;
	u8 queue;
	bool is_measured;
	bool shares_thread;
	bool is_wanted; /* By the request filter. */
	bool counts;    /* It passes the other filters too. */
};

/* One sample of a request. */
struct request_part {
	u32 request;
	u32 total : 31; /* Its position in the dataset's totals, or in those that are awaited. */
	u32 is_awaited : 1;
	u64 weight;
};

struct request_trips {
	u32 request;
	u32 peer;
	u64 count;
};

struct requests {
	VEC(struct request) all;
	VEC(struct request_part) parts;
	VEC(struct request_trips) trips;
	u64 backlog; /* The most connections that waited to be accepted. */
	struct hashmap ids;
	VEC(struct sample) held;
	size_t released;
	u64 newest;
	bool are_recorded;
};

/* Starts zeroed. */
void requests_free(struct requests *requests);

/* Takes a sample of STREAM_REQUESTS. Returns its entry, or NULL if it only gives an id its meaning. */
struct request *requests_add(struct requests *requests, const struct profile *profile,
                             const struct sample *sample, const struct request_filter *filter);
/* The request that a sample is part of, or NULL. */
struct request *requests_find(const struct requests *requests, const struct profile *profile,
                              const struct sample *sample);
/* The sample's own labels, and those of its request. */
u32 requests_label(struct profile *profile, const struct request *request, u32 labels,
                   enum request_detail detail);

/* Returns false if the sample need not wait. */
bool requests_hold(struct requests *requests, const struct sample *sample);
/* The oldest sample that is held, once its request is known or cannot come any more; else NULL. */
const struct sample *requests_release(struct requests *requests, const struct profile *profile,
                                      const struct request_filter *filter, bool at_end);

/* Two classes to each doubling of the time. Class 0 has all that is quick. */
u32 request_latency_class(u64 duration);
u64 request_class_start(u32 latency_class);
