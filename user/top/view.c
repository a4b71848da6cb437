#include "top/view.h"

#include <wctype.h>

#include "base/text.h"
#include "top/state.h"
#include "top/terminal.h"

#define LONGEST_FILTER 200

struct top_view {
	struct top_state state;
	struct top_screen screen;
};

static void recount(struct top_state *state)
{
	/* Hiding native frames is for the callers; it would leave the list of native functions empty. */
	bool needs_native = state->tab == TAB_NATIVE &&
	                    (state->options.frames == FRAMES_PYTHON || state->options.frames == FRAMES_MINE);

	stats_free(&state->stats);
	stats_init(&state->stats, &state->window,
	           (struct stats_options){.frames = needs_native ? FRAMES_MIXED : state->options.frames,
	                                  .pid = state->pid});
	mine_free(&state->mine);
	mine_init(&state->mine, &state->stats);
}

/* Less the header, the titles and the footer. */
static size_t rows_in_view(const struct top_view *view)
{
	size_t taken = view->screen.header.lines.len + 2;

	return terminal_height() > taken ? terminal_height() - taken : 1;
}

/* The cursor follows its row as the order changes, and keeps its place if the row is gone. */
static void place_cursor(struct top_view *view)
{
	struct top_state *state = &view->state;
	size_t count = view->screen.rows.len;
	size_t room = rows_in_view(view);

	for (size_t i = 0; state->selected && i < count; i++)
		if (strcmp(view->screen.rows.items[i].key, state->selected) == 0)
			state->cursor = i;
	state->cursor = state->selected && count ? MIN(state->cursor, count - 1) : 0;
	state->scroll = MIN(MIN(state->scroll, state->cursor), count > room ? count - room : 0);
	if (state->cursor >= state->scroll + room)
		state->scroll = state->cursor + 1 - room;
}

static void draw(struct top_view *view)
{
	const struct top_state *state = &view->state;
	struct top_screen *screen = &view->screen;
	size_t last = terminal_height() - 1;
	size_t row = 0;

	top_screen_free(screen);
	top_screen_init(screen, state, terminal_width());
	place_cursor(view);
	terminal_begin();
	vec_for(line, &screen->header.lines)
		terminal_draw(row++, line, false);
	for (size_t i = 0; i < screen->body.lines.len && row < last; i += i ? 1 : 1 + state->scroll)
		terminal_draw(row++, &screen->body.lines.items[i],
		              screen->rows.len && i == state->cursor + 1);
	if (row <= last)
		terminal_draw(last, screen->footer.lines.items, false);
	terminal_show();
}

/* Takes the key. */
static void select_key(struct top_state *state, char *key)
{
	free(state->selected);
	state->selected = key;
}

static void move_cursor(struct top_view *view, long distance)
{
	long last = (long)view->screen.rows.len - 1;

	if (last < 0)
		return;
	view->state.cursor = (size_t)MAX(0, MIN((long)view->state.cursor + distance, last));
	select_key(&view->state, mem_string(view->screen.rows.items[view->state.cursor].key));
}

static void open_tab(struct top_state *state, enum top_tab tab)
{
	state->tab = tab;
	text_vec_free(&state->trail);
	select_key(state, NULL);
	recount(state);
}

static void enter(struct top_view *view)
{
	struct top_state *state = &view->state;

	if (!view->screen.rows.len)
		return;

	const struct top_row *row = &view->screen.rows.items[state->cursor];

	if (row->function) {
		vec_push(&state->trail, mem_string(row->function));
		select_key(state, NULL);
	} else if (state->tab == TAB_MINE) { /* The time outside my code. */
		open_tab(state, TAB_PYTHON);
	} else {
		state->pid = row->pid;
		state->filter.len = 0;
		open_tab(state, TAB_MINE);
	}
}

static void go_back(struct top_state *state)
{
	if (state->trail.len) {
		select_key(state, state->trail.items[--state->trail.len]);
	} else if (state->filter.len) {
		state->filter.len = 0;
	} else if (state->pid) {
		state->pid = 0;
		recount(state);
	}
}

static void type_filter(struct top_state *state, int key)
{
	byte_vec *filter = &state->filter;

	if (key == PRESS_ESCAPE)
		filter->len = 0;
	if (key == PRESS_ESCAPE || key == PRESS_ENTER)
		state->typing = false;
	else if (key == PRESS_ERASE)
		while (filter->len && (filter->items[--filter->len] & 0xc0) == 0x80)
			;
	else if (key > 0 && iswprint((wint_t)key) && filter->len < LONGEST_FILTER)
		text_put_code_point(filter, (u32)key);
	select_key(state, NULL);
}

static bool navigate(struct top_view *view, int key)
{
	long page = (long)rows_in_view(view);

	if (key == PRESS_UP || key == 'k' || key == PRESS_DOWN || key == 'j')
		move_cursor(view, key == PRESS_UP || key == 'k' ? -1 : 1);
	else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN)
		move_cursor(view, key == PRESS_PAGE_UP ? -page : page);
	else if (key == PRESS_END)
		move_cursor(view, INT32_MAX);
	else if (key == PRESS_HOME)
		select_key(&view->state, NULL);
	else if (key == PRESS_ENTER || key == PRESS_RIGHT)
		enter(view);
	else if (key == PRESS_ESCAPE || key == PRESS_LEFT || key == PRESS_ERASE)
		go_back(&view->state);
	else
		return false;
	return true;
}

static void choose(struct top_state *state, int key)
{
	switch (key) {
	case '\t':
		open_tab(state, (state->tab + 1) % TAB_COUNT);
		break;
	case '1' ... '0' + TAB_COUNT:
		open_tab(state, (enum top_tab)(key - '1'));
		break;
	case 's':
		state->by_total = !state->by_total;
		break;
	case 'l':
		state->options.granularity = state->options.granularity == BY_LINE ? BY_FUNCTION : BY_LINE;
		break;
	case 'f':
		state->options.frames = (state->options.frames + 1) % (FRAMES_MINE + 1);
		recount(state);
		break;
	case '/':
		text_vec_free(&state->trail);
		state->typing = true;
		break;
	case ' ':
	case 'p':
		state->paused = !state->paused;
		break;
	case '?':
	case 'h':
		state->helping = true;
		break;
	default:
		break;
	}
}

bool top_view_input(struct top_view *view)
{
	struct top_state *state = &view->state;

	for (int key; (key = terminal_key()) != PRESS_NONE; draw(view)) {
		if (key == PRESS_HANG_UP || (key == 'q' && !state->typing && !state->helping))
			return false;
		if (key == PRESS_RESIZE)
			continue;
		if (state->helping)
			state->helping = false;
		else if (state->typing)
			type_filter(state, key);
		else if (!navigate(view, key))
			choose(state, key);
	}
	return true;
}

void top_view_update(struct top_view *view, struct dataset *window)
{
	struct top_state *state = &view->state;

	if (state->paused) {
		dataset_free(window);
		free(window);
		return;
	}
	reading_free(&state->window);
	reading_take(&state->window, window, &(struct policy){.view = state->options});
	state->has_window = true;
	free(state->notice);
	state->notice = terminal_last_notice();
	owner_totals_free(&state->owners);
	owner_totals_init(&state->owners, &state->window);
	recount(state);
	draw(view);
}

int top_view_check(struct error *error)
{
	return terminal_check(error);
}

struct top_view *top_view_open(struct view_options options, struct error *error)
{
	if (terminal_open(error) != 0)
		return NULL;

	struct top_view *view = NEW(struct top_view);

	view->state.options = options;
	reading_take(&view->state.window, reading_new_dataset(&(struct policy){0}), &(struct policy){0});
	open_tab(&view->state, options.thread_roots ? TAB_THREADS : TAB_MINE);
	draw(view);
	return view;
}

void top_view_close(struct top_view *view)
{
	if (!view)
		return;
	terminal_close();
	top_screen_free(&view->screen);
	stats_free(&view->state.stats);
	mine_free(&view->state.mine);
	owner_totals_free(&view->state.owners);
	reading_free(&view->state.window);
	vec_free(&view->state.filter);
	text_vec_free(&view->state.trail);
	free(view->state.selected);
	free(view->state.notice);
	free(view);
}
