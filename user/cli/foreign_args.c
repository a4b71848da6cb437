#include "cli/foreign_args.h"

#include "base/text.h"

enum {
	KEY_CALL_GRAPH = 0x500,
	KEY_NONBLOCKING,
	KEY_NO_LINE_NUMBERS,
};

#define HIDDEN (OPTION_HIDDEN | OPTION_ARG_OPTIONAL)

/* An option's `doc` is the advice. */
static const struct argp_option options[] = {
        {"rate", 'r', "", HIDDEN, "the rate is -F HZ", 0},
        {"idle", 'i', "", HIDDEN, "--mode wall includes threads that wait", 0},
        {"subprocesses", 's', "", HIDDEN,
         "leave it out, as descendants are included unless you give --no-children", 0},
        {NULL, 'g', "", HIDDEN,
         "for perf's -g leave it out, as stacks are always recorded; for py-spy's give --gil", 0},
        {"call-graph", KEY_CALL_GRAPH, "", HIDDEN, "leave it out, as whole stacks are always recorded", 0},
        {NULL, 'n', "", HIDDEN, "leave it out, as native frames are always recorded", 0},
        {NULL, 't', "", HIDDEN, "for py-spy's -t give --threads; for perf's give the thread's id to -p", 0},
        {"nonblocking", KEY_NONBLOCKING, "", HIDDEN, "leave it out, as the target is never stopped", 0},
        {"nolineno", KEY_NO_LINE_NUMBERS, "", HIDDEN, "--granularity function leaves lines out", 0},
        {0},
};

static error_t parse(int key, char *value UNUSED, struct argp_state *state)
{
	for (const struct argp_option *option = options; option->key; option++) {
		const char *word = state->argv[state->next - 1];

		if (option->key == key)
			usage_error(
			        state, "%.*s is another profiler's option; here, %s", (int)strcspn(word, "="),
			        text_starts_with(word, "--") && option->name ? word
			                                                     : (char[]){'-', (char)key, 0},
			        option->doc);
	}
	return ARGP_ERR_UNKNOWN;
}

const struct argp foreign_argp = {.options = options, .parser = parse};
