/*
 * Rewrites stacks as a person thinks of them.
 *
 * - A forked worker's stack starts with the frames that its parent had at the fork. They never run in the
 *   worker, and become one "[forked worker]".
 * - Each run of importlib's frames becomes one "import NAME".
 * - Native frames take the names that Python knows, and nameless ones are folded along with imports.
 * - A class of mine stands above the methods that it inherits: see inherited.h.
 * - Time without Python frames is named, if it is the interpreter's start-up or exit.
 */
#pragma once

#include "reading/inherited.h"

#define TIDY_FORKED "[forked worker]"

/* A larger one overrules a smaller: a forked worker's stacks have its master's frames too. */
enum process_role {
	PROCESS_PLAIN,
	PROCESS_MASTER,
	PROCESS_WORKER,
};

/* Set the first two, and zero the rest. The profile's frames must be marked. */
struct tidier {
	struct profile *profile;
	bool folds;             /* Imports, locks and nameless native frames. */
	enum process_role role; /* What the last stack showed its process to be. */
	id_vec imports;         /* By the id of a module's frame: the frame of its import. */
	id_vec names;
	struct inheritors inheritors;
	id_vec frames;
	struct hashmap done;
};

void tidier_free(struct tidier *tidier);
/* Takes the stack of one thread, and the labels that say what it waits for. */
u32 tidy_stack(struct tidier *tidier, u32 stack, bool is_python, u32 labels);
