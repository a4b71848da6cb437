#include "heap/view.h"

#include "base/text.h"
#include "dataset/measure.h"
#include "report/table.h"

#define LINES_SHOWN 2
/* A type with less of its holder's bytes is not a main one. */
#define MAIN_PART 20

static const char *const kinds[] = {
        [FOOTPRINT_OBJECTS] = "Python's objects",
        [FOOTPRINT_BUFFERS] = "arrays' buffers",
        [FOOTPRINT_FREE] = "free space in Python's allocator",
        [FOOTPRINT_NATIVE] = "other native memory: malloc's, stacks, libraries' data",
        [FOOTPRINT_FILES] = "mapped files and shared memory",
        [FOOTPRINT_SHARED] = "of all that, shared with other processes",
        [FOOTPRINT_SWAPPED] = "besides, swapped out",
};

/* What stands around the amount by which each has grown. */
static const struct {
	const char *before, *after;
} sentences[FOOTPRINT_KINDS] = {
        [FOOTPRINT_NATIVE] = {"Native memory grew by", ": malloc's, a library's, threads' stacks, or large "
                                                       "objects that only native code refers to"},
        [FOOTPRINT_FILES] = {"Mapped files grew by",
                             ". That is no Python object's, and the kernel can take back a file's pages"},
        [FOOTPRINT_FREE] = {"The free space in Python's allocator grew by", ""},
        [FOOTPRINT_DESCRIPTORS] = {"There are", " more open descriptors"},
        [FOOTPRINT_THREADS] = {"There are", " more threads"},
};

static char *number_text(u64 number)
{
	char *text = text_counted(number, "x");

	*strchr(text, ' ') = '\0';
	return text;
}

static char *change_text(s64 bytes)
{
	SCOPED(mem_release) char *amount = bytes_text((u64)llabs(bytes));

	return bytes ? mem_format("%c%s", bytes < 0 ? '-' : '+', amount) : mem_string("-");
}

static void append_lines(char **text, const struct heap_view *view, u32 place, const char *verb)
{
	const struct profile *profile = &view->reader->profile;
	size_t shown = 0;

	vec_for(line, &view->adders->lines) {
		const struct profile_frame *frame = &profile->frames.items[line->frame];

		if (line->place != place || shown == LINES_SHOWN)
			continue;
		text_append(text, "%s %s (%s:%u)", shown++ ? " and" : verb,
		            profile_string(profile, frame->name), profile_string(profile, frame->file),
		            frame->line);
	}
}

static char *growth_of_row(const struct heap_view *view, const struct holder *row)
{
	const struct places *places = &view->reader->places;
	bool is_task = places->all.items[places->all.items[row->place].root].kind == PLACE_TASK;
	SCOPED(mem_release) char *path = places_path(places, row->place);
	SCOPED(mem_release) char *bytes = bytes_text((u64)MAX(row->growth_bytes, 0));
	SCOPED(mem_release) char *items = text_counted((u64)row->growth_items, "item");
	SCOPED(mem_release) char *open = number_text((u64)row->growth_descriptors);
	char *text = mem_format("%s grew by %s", path, bytes);

	if (row->growth_items > 0)
		text_append(&text, ", %s", items);
	if (row->growth_descriptors > 0 && view->holders->grows[FOOTPRINT_DESCRIPTORS])
		text_append(&text, ", %s open files or sockets", open);
	append_lines(&text, view, row->place, is_task ? ", in" : ", added by");
	text_append(&text, ".");
	return text;
}

/* NULL if there is nothing to say. */
static char *other_growth(const struct heap_view *view, enum footprint_kind kind)
{
	const struct holders *holders = view->holders;
	s64 growth = holders->growth[kind];
	SCOPED(mem_release)
	char *amount = kind >= FOOTPRINT_DESCRIPTORS ? number_text((u64)growth) : bytes_text((u64)growth);

	/* malloc keeps some room in step with what Python asks of it. */
	if (!sentences[kind].before || !holders->grows[kind] ||
	    (kind < FOOTPRINT_RSS && 4 * growth < holders->growth[FOOTPRINT_RSS]))
		return NULL;

	char *text = mem_format("%s %s%s", sentences[kind].before, amount, sentences[kind].after);

	if (kind == FOOTPRINT_THREADS)
		append_lines(&text, view, PLACE_OF_THREADS, "; threads are started by");
	text_append(&text, ".");
	return text;
}

static char *why_nothing(const struct heap_view *view)
{
	SCOPED(mem_release) char *amount = bytes_text((u64)view->holders->growth[FOOTPRINT_RSS]);

	if (view->series->count < FEWEST_READINGS)
		return mem_string("Two readings are too few to tell growth from a single step; CHANGE has "
		                  "what they show.");
	if (view->holders->grows[FOOTPRINT_RSS])
		return mem_format(
		        "RSS grew by %s, and no one holder steadily; see CHANGE, or give a longer -d.",
		        amount);
	return mem_format("Nothing grows steadily over %zu readings.", view->series->count);
}

static void add_growth(struct sheet *sheet, const struct heap_view *view)
{
	SCOPED(mem_release) char *span = time_text(heap_last(view)->time - view->series->readings[0].time);
	SCOPED(mem_release) char *title = mem_format("In %s", span);
	size_t said = 0;

	sheet_heading(sheet, title);
	for (int kind = 0; kind < FOOTPRINT_KINDS; kind++) {
		char *text = other_growth(view, kind);

		if (text)
			sheet_paragraph(sheet, STYLE_STRONG, text);
		said += text != NULL;
	}
	for (size_t i = 0;
	     i < MIN(view->holders->rows.len, view->limit) && view->holders->rows.items[i].grows; i++, said++)
		sheet_paragraph(sheet, STYLE_STRONG, growth_of_row(view, &view->holders->rows.items[i]));
	if (!said)
		sheet_paragraph(sheet, STYLE_STRONG, why_nothing(view));
	if (*view->adders->failure.text) {
		SCOPED(mem_release)
		char *why = text_printable(view->adders->failure.text, strlen(view->adders->failure.text));

		sheet_paragraph(sheet, STYLE_WARNING,
		                mem_format("The lines that add to them are not known: %s.", why));
	}
}

static u32 busiest_adder(const struct heap_view *view, u32 place)
{
	vec_for(line, &view->adders->lines)
		if (line->place == place)
			return line->frame;
	return 0;
}

char *heap_describe_growth(const struct heap_view *view, enum footprint_kind kind, u32 *line)
{
	const struct holders *holders = view->holders;
	SCOPED(mem_release) char *span = time_text(heap_last(view)->time - view->series->readings[0].time);
	SCOPED(mem_release) char *text = kind == FOOTPRINT_THREADS ? other_growth(view, kind) : NULL;

	*line = text ? busiest_adder(view, PLACE_OF_THREADS) : 0;
	vec_for(row, &holders->rows) {
		bool is_cause = kind == FOOTPRINT_RSS
		                        ? 4 * row->growth_bytes >= holders->growth[FOOTPRINT_RSS]
		                        : kind == FOOTPRINT_DESCRIPTORS && row->growth_descriptors > 0;

		if (text || !row->grows || !is_cause)
			continue;
		text = growth_of_row(view, row);
		*line = busiest_adder(view, row->place);
	}
	for (int other = 0; !text && kind == FOOTPRINT_RSS && other < FOOTPRINT_RSS; other++)
		text = other_growth(view, other);
	return text ? mem_format("In the next %s: %s", span, text)
	            : mem_format("In the next %s, no single holder was seen to grow.", span);
}

static void add_footprint(struct sheet *sheet, const struct heap_view *view)
{
	const u64 *of = heap_last(view)->footprint.of;
	struct table table = {0};

	sheet_new_line(sheet);
	table_column(&table, "RSS", COLUMN_NUMBER);
	if (view->series->count > 1)
		table_column(&table, "CHANGE", COLUMN_NUMBER);
	table_column(&table, "WHERE", COLUMN_SOURCE);
	for (size_t kind = 0; kind < COUNT(kinds); kind++) {
		if (!kinds[kind] || !of[kind])
			continue;
		table_cell(&table, STYLE_STRONG, bytes_text(of[kind]));
		if (view->series->count > 1)
			table_cell(&table, STYLE_PLAIN, change_text(view->holders->growth[kind]));
		table_cell(&table, kind > FOOTPRINT_RSS ? STYLE_FAINT : STYLE_PLAIN, mem_string(kinds[kind]));
	}
	table_finish(&table, sheet);
}

static char *main_types(const struct profile *profile, const struct holder *row)
{
	char *text = mem_string("");

	for (size_t i = 0; i < MAIN_TYPES && row->types[i].bytes > row->bytes / MAIN_PART; i++)
		text_append(&text, "%s%s", i ? ", " : "", profile_string(profile, row->types[i].name));
	return text;
}

static void add_holders(struct sheet *sheet, const struct heap_view *view)
{
	const struct places *places = &view->reader->places;
	const struct holders *holders = view->holders;
	struct table table = {0};

	sheet_new_line(sheet);
	table_column(&table, "HOLDS", COLUMN_NUMBER);
	if (view->series->count > 1)
		table_column(&table, "CHANGE", COLUMN_NUMBER);
	table_column(&table, "ITEMS", COLUMN_NUMBER);
	table_column(&table, "HOLDER", COLUMN_NAME);
	table_column(&table, "MOSTLY", COLUMN_SOURCE);
	for (size_t i = 0; i < MIN(holders->rows.len, view->limit); i++) {
		const struct holder *row = &holders->rows.items[i];

		table_cell(&table, STYLE_STRONG, bytes_text(row->bytes));
		if (view->series->count > 1)
			table_cell(&table, row->grows ? STYLE_SLOWER : STYLE_PLAIN,
			           change_text(row->growth_bytes));
		table_cell(&table, STYLE_PLAIN, row->items ? number_text(row->items) : mem_string("-"));
		table_cell(&table, places->all.items[row->place].is_mine ? STYLE_MINE : STYLE_PYTHON,
		           places_path(places, row->place));
		table_cell(&table, STYLE_FAINT, main_types(&view->reader->profile, row));
	}
	table_finish(&table, sheet);
	if (holders->rows.len > view->limit)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("(%zu more; -n 0 lists all)", holders->rows.len - view->limit));
}

static void add_types(struct sheet *sheet, const struct heap_view *view)
{
	struct table table = {0};

	sheet_new_line(sheet);
	table_column(&table, "BYTES", COLUMN_NUMBER);
	table_column(&table, "OBJECTS", COLUMN_NUMBER);
	table_column(&table, "TYPE", COLUMN_NAME);
	for (size_t i = 0; i < MIN(view->holders->types.len, view->limit); i++) {
		const struct named_total *type = &view->holders->types.items[i];

		table_cell(&table, STYLE_STRONG, bytes_text(type->bytes));
		table_cell(&table, STYLE_PLAIN, number_text(type->count));
		table_cell(&table, STYLE_PYTHON,
		           mem_string(profile_string(&view->reader->profile, type->name)));
	}
	table_finish(&table, sheet);
}

void heap_print(const struct heap_view *view, FILE *out)
{
	const struct target *target = view->reader->target;
	const struct census *last = heap_last(view);
	const char *given = target->script ? target->script : target->comm;
	SCOPED(sheet_free) struct sheet sheet = {.width = sheet_width_of(out)};
	SCOPED(mem_release) char *name = text_printable(given, strlen(given));
	SCOPED(mem_release) char *resident = bytes_text(last->footprint.of[FOOTPRINT_RSS]);
	SCOPED(mem_release) char *objects = text_counted(last->objects, "object");
	SCOPED(mem_release) char *took = time_text(last->took);
	SCOPED(mem_release) char *changed = text_counted(last->changed, "reference");

	sheet_paragraph(&sheet, STYLE_PLAIN,
	                mem_format("Process %u (%s, Python %s): %s of RSS and %s, read in %s", target->pid,
	                           name, target_main_runtime(target)->interpreter->title, resident, objects,
	                           took));
	if (view->series->count > 1)
		add_growth(&sheet, view);
	add_footprint(&sheet, view);
	add_holders(&sheet, view);
	add_types(&sheet, view);
	if (last->changed)
		sheet_paragraph(
		        &sheet, STYLE_FAINT,
		        mem_format("(%s led to what was freed meanwhile, or is not in memory)", changed));
	sheet_print(&sheet, out);
}
