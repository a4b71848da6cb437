/* The protocols that the agent speaks, and how a capture becomes their requests. */
#pragma once

#include "agent/labels.h"
#include "dataset/dataset.h"

#define BATCH_ID_SIZE 16

enum protocol_id {
	PROTOCOL_PYROSCOPE,
	PROTOCOL_OTLP,
	PROTOCOL_COUNT,
};

/* A run of a dataset's totals, which are in order of series. */
struct batch {
	struct dataset *dataset;
	const label_vec *labels;
	size_t first;
	size_t end;
	u32 part; /* How many earlier batches hold some of its first series. */
};

struct protocol {
	const char *name; /* In options, file names, messages and metrics. */
	const char *path;
	const char *headers;   /* Lines. */
	const char *variable;  /* May hold more headers. */
	const char *not_found; /* What a 404 may mean. */
	bool keeps_traces;
	bool keeps_threads;
	/* Whether a request that got this status should be made again. */
	bool (*is_passing)(u32 status);
	/* The message in the body of an error, to be freed; NULL if it is not in the protocol's form. */
	char *(*complaint)(const u8 *response, size_t size);
	/* Appends the body, and returns the size that a backend holds against its limits. */
	size_t (*encode)(struct batch batch, byte_vec *body);
	/* May be NULL. Why a successful response rejects the data, to be freed; NULL if it does not. */
	char *(*rejection)(const u8 *response, size_t size);
};

extern const struct protocol protocol_pyroscope;
extern const struct protocol protocol_otlp;

const struct protocol *protocol_get(enum protocol_id id);

/* Returns whether to go on. */
typedef bool request_fn(void *context, const byte_vec *body);

/* Passes on bodies of bounded size, the same ones for the same capture. Returns false if it was stopped. */
bool protocol_split(const struct protocol *protocol, struct dataset *dataset, const label_vec *labels,
                    request_fn *visit, void *context);

/* Moves the first series' totals from `rest` to `one`, and returns false when there is none. */
bool batch_next_series(struct batch *rest, struct batch *one);
u32 batch_process(struct batch batch);
/* Unix time. The parts of a series are a millisecond apart, or Pyroscope would keep only one of them. */
u64 batch_start(struct batch batch);
/* The same at every attempt, so that a backend can recognise a repeat. */
void batch_id(struct batch batch, u8 id[BATCH_ID_SIZE]);
