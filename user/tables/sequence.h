/* The tables that need the samples in their order, which a reading does not keep. */
#pragma once

#include "tables/clues.h"
#include "tables/cores.h"
#include "tables/stalls.h"
#include "tables/touches.h"

struct sequence {
	struct stalls stalls;
	struct cores cores;
	struct touches touches;
	struct clues clues;
};

/* reading_load(), which also fills the sequence. Both must be freed, even if it fails. */
int sequence_load(struct sequence *sequence, struct reading *reading, struct inputs inputs,
                  struct policy policy, struct error *error);
/* Accepts a zeroed struct. */
void sequence_free(struct sequence *sequence);
