/*
 * A symbol is a prefix and a dotted name, in which "___" stands for a dot and "___3_" for three underscores:
 * CPyDef_nodes___Var_____init__ is nodes.Var.__init__. The module is left out if it was compiled alone.
 */
#include "naming/mypyc.h"

#include "base/text.h"

char *mypyc_name(const char *symbol)
{
	/* A function's body, and the wrapper through which the interpreter calls it. */
	static const char *const prefixes[] = {"CPyDef_", "CPyPy_"};
	const char *at = NULL;
	VEC(char) name = {0};

	for (size_t i = 0; i < COUNT(prefixes); i++)
		if (text_starts_with(symbol, prefixes[i]))
			at = symbol + strlen(prefixes[i]);
	if (!at || !*at)
		return NULL;
	for (bool starts_word = true; *at;) {
		if (starts_word && strcmp(at, "__top_level__") == 0) {
			vec_append(&name, "<module>", strlen("<module>"));
			break;
		}

		bool is_escape = text_starts_with(at, "___3_");
		/* In a longer run, the other underscores are taken to begin the next name. */
		bool is_dot = !is_escape && !starts_word && text_starts_with(at, "___") && at[3];
		size_t length = is_escape ? 3 : 1;

		vec_append(&name, is_dot ? "." : at, length);
		at += is_escape ? 5 : is_dot ? 3 : 1;
		starts_word = is_dot;
	}
	vec_push(&name, '\0');
	return name.items;
}
