#include "python/contexts.h"

#include "python/containers.h"

#define STATE_WORDS 32
#define MOST_NODES 64
#define NODE_WIDTH 32

u64 context_in(const struct py_reader *py, u64 state)
{
	for (int i = 0; state && i < STATE_WORDS; i++) {
		u64 word = py_field(py, state, 8LL * i);

		if (word > 0xffff && !(word & 7) &&
		    (py_is(py, word, "_contextvars.Context") || py_is(py, word, "Context")))
			return word;
	}
	return 0;
}

u64 context_variables(const struct py_reader *py, u64 context)
{
	/* They follow the context before it. */
	return py_word(py, context, 1);
}

u64 context_value(const struct py_reader *py, u64 context, const char *name)
{
	address_vec nodes = {0};
	u64 found = 0;

	/* The first field of the variables is the root of a trie. */
	vec_push(&nodes, py_word(py, context_variables(py, context), 0));
	for (size_t i = 0; i < MIN(nodes.len, MOST_NODES) && !found; i++) {
		u64 node = nodes.items[i];

		if (py_is(py, node, "hamt_array_node")) {
			for (int slot = 0; slot < NODE_WIDTH; slot++)
				if (py_word(py, node, slot))
					vec_push(&nodes, py_word(py, node, slot));
			continue;
		}
		if (!py_is(py, node, "hamt_bitmap_node") && !py_is(py, node, "hamt_collision_node"))
			continue;
		/* After its length and one word come pairs: a variable and its value, or NULL and a node. */
		for (int at = 2; at < 2 + (int)MIN(py_length(py, node), 2UL * NODE_WIDTH) && !found;
		     at += 2) {
			u64 variable = py_word(py, node, at);

			if (!variable)
				vec_push(&nodes, py_word(py, node, at + 1));
			else if (py_text_is(py, py_word(py, variable, 0), name))
				found = py_word(py, node, at + 1);
		}
	}
	vec_free(&nodes);
	return found;
}
