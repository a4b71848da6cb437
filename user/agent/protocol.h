/* The protocols that the agent speaks, and how a capture becomes their requests. */
#pragma once

#include "agent/labels.h"
#include "analysis/dataset.h"

#define BATCH_ID_SIZE 16

enum protocol_id {
	PROTOCOL_PYROSCOPE,
	PROTOCOL_OTLP,
	PROTOCOL_COUNT,
};

/* A run of a dataset's totals, which are in order of process. */
struct batch {
	struct dataset *dataset;
	const label_vec *labels;
	size_t first;
	size_t end;
};

struct protocol {
	const char *name; /* In options, file names, messages and metrics. */
	const char *path;
	const char *headers;  /* Lines. */
	const char *variable; /* May hold more headers. */
	/* Appends the body, and returns its size before any compression. */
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

/* Moves the first process's totals from `rest` to `one`, and returns false when there is none. */
bool batch_next_process(struct batch *rest, struct batch *one);
u32 batch_process(struct batch batch);
/* The same at every attempt, so that a backend can recognise a repeat. */
void batch_id(struct batch batch, u8 id[BATCH_ID_SIZE]);
