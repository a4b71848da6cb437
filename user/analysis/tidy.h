/*
 * Rewrites stacks as a person thinks of them.
 *
 * - A forked worker's stack starts with the frames that its parent had at the fork. They never run in the
 *   worker, and become one "[forked worker]".
 * - Each run of importlib's frames becomes one "import NAME".
 * - Native frames take the names that Python knows, and nameless ones are folded along with imports.
 * - Time without Python frames is named, if it is the interpreter's start-up or exit.
 */
#pragma once

#include "analysis/dataset.h"

#define TIDY_FORKED "[forked worker]"

/* Also finds each process's role. Origins must be marked. */
void tidy_stacks(struct dataset *dataset, bool folds_imports);
/* For a dataset that was tidied without folding: appends each total's stack as folding would have left it. */
void tidy_fold_imports(struct dataset *dataset, id_vec *stacks);
