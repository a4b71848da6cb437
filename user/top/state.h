/* What top shows and what the user has chosen. Choices are kept as text, since ids change with every window.
 */
#pragma once

#include "report/sheet.h"
#include "tables/describe.h"
#include "tables/mine.h"

enum top_tab {
	TAB_MINE,
	TAB_PYTHON,
	TAB_NATIVE,
	TAB_PROCESSES,
	TAB_THREADS,
	TAB_COUNT,
};

struct top_state {
	struct reading window;
	struct owner_totals owners;
	struct stats stats;
	struct mine mine;
	bool has_window;
	char *notice; /* The latest line of standard error, or NULL. */

	struct view_options options;
	enum top_tab tab;
	bool by_total;
	bool paused;
	bool helping;
	bool typing; /* Into the filter. */
	u32 pid;     /* The process that the functions are limited to, or 0. */
	byte_vec filter;
	text_vec trail; /* The keys of the functions whose callers were opened, the one on show last. */
	char *selected; /* The selected row's key. NULL stays on the first row, whatever moves there. */
	size_t cursor;
	size_t scroll;
};

struct top_row {
	char *key;
	char *function; /* The key of the function whose callers Enter opens, or NULL. */
	u32 pid;        /* The process that Enter opens, or 0. */
};

/* The body is a line of titles and then a line for each row; without rows, it is just text. */
struct top_screen {
	struct sheet header;
	struct sheet body;
	struct sheet footer;
	VEC(struct top_row) rows;
};

void top_screen_init(struct top_screen *screen, const struct top_state *state, size_t width);
void top_screen_free(struct top_screen *screen);
