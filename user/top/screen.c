/* From top's state to the text on its screen. */
#include "base/text.h"
#include "report/requests.h"
#include "top/state.h"

/* Nobody scrolls further, and the filter finds the rest. */
#define MOST_ROWS 500
#define MOST_ENDPOINTS 5

static const char *const help[] = {
        "Up, Down, PgUp, PgDn  select a row (also k, j, Home, End)",
        "Enter, Right          a function's callers, or a process's functions",
        "Esc, Left             back; then clear the filter; then all processes",
        "Tab, 1 to 5           my code, all Python, native code, processes, threads",
        "s                     sort by self or total time",
        "l                     group by function or by line",
        "f                     callers' frames: mixed, python, all or mine",
        "/                     filter by name, file or process",
        "Space                 pause",
        "q                     quit",
        "",
        "SHARE is the time in a function of mine and in the libraries that it calls.",
        "SELF is the time in a Python function and in the native and kernel code that",
        "it calls, which the next columns split up. TOTAL adds the Python it calls.",
        "CPU is in percent of one core, and GIL is how much of the time it was held.",
};

static char *key_of(const struct profile *profile, u32 frame)
{
	SCOPED(mem_release) char *place = describe_place(profile, frame);
	SCOPED(mem_release) char *name = describe_function(profile, frame);

	return mem_format(*place ? "%s (%s)" : "%s", name, place);
}

/* Takes the row's texts. */
static bool add_row(struct top_screen *screen, const struct top_state *state, struct top_row row,
                    const char *searched)
{
	SCOPED(mem_release) char *filter = mem_copy(state->filter.items, state->filter.len);

	if (screen->rows.len < MOST_ROWS && (state->trail.len || strcasestr(searched, filter))) {
		vec_push(&screen->rows, row);
		return true;
	}
	free(row.key);
	free(row.function);
	return false;
}

static void keep_rows(struct top_screen *screen, const struct top_state *state, stats_rows *rows)
{
	const struct profile *profile = state->window.profile;
	size_t kept = 0;

	vec_for(row, rows) {
		char *key = key_of(profile, row->frame);

		if (add_row(screen, state,
		            (struct top_row){.key = key, .function = key_of(profile, row->function)}, key))
			rows->items[kept++] = *row;
	}
	rows->len = kept;
}

static void list_functions(struct top_screen *screen, const struct top_state *state)
{
	bool python = state->tab == TAB_PYTHON;
	stats_rows rows = {0};

	vec_for(row, state->options.granularity == BY_LINE ? &state->stats.lines : &state->stats.functions)
		if (row->is_python == python)
			vec_push(&rows, *row);
	if (state->by_total)
		vec_sort(&rows, stats_by_total);
	keep_rows(screen, state, &rows);
	(python ? section_python : section_native)(&screen->body, &state->stats, &rows);
	vec_free(&rows);
}

static void list_mine(struct top_screen *screen, const struct top_state *state)
{
	const struct profile *profile = state->window.profile;
	const mine_rows *all =
	        state->options.granularity == BY_LINE ? &state->mine.lines : &state->mine.functions;
	mine_rows rows = {0};
	size_t kept = 0;

	vec_append(&rows, all->items, all->len);
	if (state->by_total)
		vec_sort(&rows, mine_by_total);
	vec_for(row, &rows) {
		char *key = key_of(profile, row->frame);

		if (add_row(screen, state,
		            (struct top_row){.key = key, .function = key_of(profile, row->function)}, key))
			rows.items[kept++] =
			        all == &state->mine.lines ? *row : mine_at_hot_line(&state->mine, *row);
	}
	rows.len = kept;
	if (state->mine.outside.value &&
	    add_row(screen, state, (struct top_row){.key = mem_string(OUTSIDE_MY_CODE)}, OUTSIDE_MY_CODE))
		vec_push(&rows, state->mine.outside);
	section_mine(&screen->body, &state->stats, &rows, NULL);
	vec_free(&rows);
}

static void list_packages(struct top_screen *screen, const struct top_state *state)
{
	sheet_paragraph(&screen->body, STYLE_PLAIN, mem_string(SECTION_NOTHING_MINE));
	section_packages(&screen->body, &state->stats, &state->mine, MOST_ROWS);
}

static void list_callers(struct top_screen *screen, const struct top_state *state)
{
	stats_rows rows = {0};
	u64 total = 0;

	vec_for(row, &state->stats.functions) {
		SCOPED(mem_release) char *key = key_of(state->window.profile, row->frame);

		if (strcmp(key, vec_last(&state->trail)) == 0) {
			stats_callers(&state->stats, row->frame, &rows);
			total = row->total;
			break;
		}
	}
	keep_rows(screen, state, &rows);
	section_callers(&screen->body, &state->stats, &rows, total);
	if (!rows.len)
		sheet_paragraph(
		        &screen->body, STYLE_FAINT,
		        mem_string(total ? "It is the outermost frame." : "It has not run in this window."));
	vec_free(&rows);
}

static void list_owners(struct top_screen *screen, const struct top_state *state)
{
	const struct profile *profile = state->window.profile;
	bool threads = state->tab == TAB_THREADS;
	owner_total_vec entries = {0};

	vec_for(entry, threads ? &state->owners.threads : &state->owners.processes) {
		u32 pid = owner_process(profile, entry)->pid;
		u32 id = threads ? profile->threads.items[entry->thread].tid : pid;
		SCOPED(mem_release) char *name = owner_process_name(profile, entry);
		SCOPED(mem_release)
		char *searched = mem_format("%u %u %s %s", pid, id, name,
		                            threads ? profile_thread_name(profile, entry->thread) : "");

		if ((!threads || !state->pid || pid == state->pid) &&
		    add_row(screen, state, (struct top_row){.key = mem_format("%u", id), .pid = pid},
		            searched))
			vec_push(&entries, *entry);
	}
	section_owners(&screen->body, &state->window, &entries, threads, entries.len);
	vec_free(&entries);
}

static void add_tabs(struct sheet *sheet, const struct top_state *state)
{
	static const char *const names[TAB_COUNT] = {"Mine", "Python", "Native", "Processes", "Threads"};

	sheet_new_line(sheet);
	if (state->trail.len) {
		sheet_add(sheet, STYLE_STRONG, mem_format("Callers of %s", vec_last(&state->trail)));
		return;
	}
	for (enum top_tab tab = 0; tab < TAB_COUNT; tab++)
		sheet_add(sheet, tab == state->tab ? STYLE_STRONG : STYLE_FAINT,
		          mem_format(tab == state->tab ? "[%d %s] " : " %d %s  ", tab + 1, names[tab]));
	if (state->tab <= TAB_NATIVE)
		sheet_add(sheet, STYLE_PLAIN,
		          mem_format(" by %s", state->by_total          ? "total"
		                               : state->tab == TAB_MINE ? "share"
		                                                        : "self"));
	if (state->pid)
		sheet_add(sheet, STYLE_WARNING, mem_format("  pid %u", state->pid));
	if (state->filter.len)
		sheet_add(sheet, STYLE_WARNING,
		          mem_format("  /%.*s", (int)state->filter.len, state->filter.items));
}

/* On one line, so the split of running time, which is in brackets, gives way to the kinds of waiting. */
static void add_costs(struct sheet *sheet, const struct stats *stats)
{
	char *text = section_costs(stats);
	char *open = strstr(text, " (");
	const char *close = strchr(text, ')');
	char *aside = strchr(text, ';');

	if (strlen(text) > sheet->width && aside)
		*aside = '\0';
	if (strlen(text) > sheet->width && open && close)
		memmove(open, close + 1, strlen(close + 1) + 1);
	sheet_add(sheet, STYLE_PLAIN, text);
}

static void add_header(struct sheet *sheet, const struct top_state *state)
{
	const struct reading *window = &state->window;
	SCOPED(text_vec_free) text_vec warnings = {0};

	sheet_new_line(sheet);
	if (state->paused)
		sheet_add(sheet, STYLE_WARNING, mem_string("PAUSED  "));
	sheet_add(sheet, STYLE_STRONG,
	          state->has_window ? describe_subject(window, &state->owners) : mem_string("Sampling..."));
	if (state->has_window) {
		SCOPED(mem_release) char *duration = time_text(dataset_duration(window->dataset));

		sheet_add(sheet, STYLE_PLAIN,
		          window->measure->is_event ? mem_format(", the last %s of %s", duration,
		                                                 window->profile->info.shown.name)
		                                    : mem_format(", the last %s in %s mode", duration,
		                                                 profile_mode(window->profile)->name));
	}
	sheet_new_line(sheet);
	if (window->count)
		sheet_add(sheet, STYLE_PLAIN, describe_load(window, &state->owners));
	else if (state->has_window && !window->measure->is_weight)
		sheet_add(sheet, STYLE_PLAIN, mem_string("Nothing is using the CPU."));
	sheet_new_line(sheet);
	if (state->pid)
		sheet_add(sheet, STYLE_PLAIN,
		          mem_format("In pid %u: %s", state->pid, state->stats.whole ? "" : "no samples"));
	if (state->stats.whole)
		add_costs(sheet, &state->stats);
	if (window->measure == &measure_time || *state->options.focus.items) {
		sheet_new_line(sheet);
		sheet_add(sheet, STYLE_PLAIN, describe_left_out(window));
	}
	sheet_new_line(sheet);
	describe_warnings(window, &warnings);
	vec_for(warning, &warnings)
		sheet_add(sheet, STYLE_WARNING, mem_format("%s. ", *warning));
	if (state->notice)
		sheet_add(sheet, STYLE_WARNING, mem_string(state->notice));
	if (state->has_window) {
		SCOPED(endpoints_free) struct endpoints endpoints;

		endpoints_init(&endpoints, window, LABEL_ENDPOINT);
		report_endpoints(sheet, &endpoints, "ENDPOINT", MOST_ENDPOINTS);
	}
	add_tabs(sheet, state);
}

static void add_footer(struct sheet *sheet, const struct top_state *state)
{
	static const char *const frames[] = {[FRAMES_MIXED] = "mixed",
	                                     [FRAMES_PYTHON] = "python",
	                                     [FRAMES_ALL] = "all",
	                                     [FRAMES_MINE] = "mine"};

	sheet_new_line(sheet);
	if (state->typing)
		sheet_add(sheet, STYLE_STRONG,
		          mem_format("Filter: %.*s_", (int)state->filter.len,
		                     state->filter.len ? (const char *)state->filter.items : ""));
	else if (state->helping)
		sheet_add(sheet, STYLE_FAINT, mem_string("Any key goes back"));
	else if (state->trail.len)
		sheet_add(sheet, STYLE_FAINT,
		          mem_format("q quit  ? help  Enter its callers  Esc back  f frames: %s  Space pause",
		                     frames[state->options.frames]));
	else
		sheet_add(sheet, STYLE_FAINT,
		          mem_format("q quit  ? help  Enter %s  Tab next  s sort  / filter  Space pause",
		                     state->tab <= TAB_NATIVE ? "callers" : "functions"));
}

void top_screen_init(struct top_screen *screen, const struct top_state *state, size_t width)
{
	*screen = (struct top_screen){.header.width = width, .body.width = width, .footer.width = width};
	add_header(&screen->header, state);
	add_footer(&screen->footer, state);
	if (state->helping) {
		for (size_t i = 0; i < COUNT(help); i++) {
			sheet_new_line(&screen->body);
			sheet_add(&screen->body, STYLE_PLAIN, mem_string(help[i]));
		}
	} else if (state->trail.len) {
		list_callers(screen, state);
	} else if (state->tab == TAB_MINE) {
		(state->mine.functions.len || !state->stats.whole ? list_mine : list_packages)(screen, state);
	} else if (state->tab <= TAB_NATIVE) {
		list_functions(screen, state);
	} else {
		list_owners(screen, state);
	}
}

void top_screen_free(struct top_screen *screen)
{
	sheet_free(&screen->header);
	sheet_free(&screen->body);
	sheet_free(&screen->footer);
	vec_for(row, &screen->rows) {
		free(row->key);
		free(row->function);
	}
	vec_free(&screen->rows);
}
