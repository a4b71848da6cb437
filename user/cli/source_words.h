/* How a later `pyebpf report` reads the same samples again. */
#pragma once

#include "reading/reading.h"

/* Empty, or words that each follow a space; NULL if the inputs cannot be read twice. The caller frees it. */
char *source_words(struct inputs inputs, const struct policy *policy);
