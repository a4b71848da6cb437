/*
 * The hottest functions of a recording while it runs, in bounded memory. Samples gather in a batch. A full
 * one is read just as `report` reads a capture, and only its rows are kept.
 */
#pragma once

#include "profile/copier.h"
#include "reading/reading.h"

/* As the tables of `report`. */
enum leader_kind {
	LEADER_MINE,
	LEADER_PYTHON,
	LEADER_NATIVE,
	LEADER_KIND_COUNT,
};

struct leader {
	u64 key;
	u64 value;
	u64 best;    /* Its largest value in one batch, from which the label is. */
	char *label; /* "name (hottest line)", and what it mostly calls. */
};

typedef VEC(struct leader) leader_vec;

struct leaders {
	struct policy policy;
	struct dataset *batch;
	struct copier copier;
	id_vec threads; /* The batch's id for each of the source's. */
	struct hashmap rows[LEADER_KIND_COUNT];
	u64 whole; /* In the dataset's values, as are the rows. */
	u64 idle;  /* Nanoseconds that are not part of the whole. */
	bool has_python;
};

void leaders_init(struct leaders *leaders, const struct policy *policy);
void leaders_free(struct leaders *leaders);

void leaders_add(struct leaders *leaders, const struct profile *source, const struct sample *sample);
/* Reads what is still in the batch. */
void leaders_flush(struct leaders *leaders);
/* Largest first. The caller frees the vector, and the labels stay the leaders'. */
leader_vec leaders_ranked(const struct leaders *leaders, enum leader_kind kind);
