/* Austin 3's text: "# key: value" lines, and one "P12;T0:13;file:function:line;... metric" for each sample.
 */
#include "foreign/readers.h"
#include "foreign/text_lines.h"

static u64 microseconds(const char *text)
{
	u64 value;

	return text_to_uint(text, 0, LISTED_LARGEST_SUM / NS_PER_US, &value) ? value * NS_PER_US : 0;
}

static void read_setting(struct stack_list *list, char *line)
{
	const char *value = text_lines_cut_last_word(line);

	if (!value)
		return;
	if (strcmp(line, "# interval:") == 0)
		list->period = microseconds(value);
	if (strcmp(line, "# duration:") == 0)
		list->duration = microseconds(value);
	if (strcmp(line, "# mode:") != 0 || list->sum)
		return;
	list->knows_mode = true;
	list->mode = strcmp(value, "wall") == 0 || strcmp(value, "full") == 0 ? MODE_WALL : MODE_CPU;
	if (strcmp(value, "memory") == 0) {
		list->unit = LISTED_BYTES;
		snprintf(list->event, sizeof(list->event), "rss-growth");
	}
}

/* A path may have colons, and a function's name has none. */
static u32 read_frame(struct profile *profile, char *text)
{
	char *last = strrchr(text, ':');
	char *middle = last ? memrchr(text, ':', (size_t)(last - text)) : NULL;
	u64 line = 0;

	if (strcmp(text, ":GC:") == 0 || strcmp(text, ":INVALID:") == 0)
		return profile_add_marker(profile, text[1] == 'G' ? MARKER_GC : MARKER_FRAMES_UNREADABLE,
		                          NULL);
	if (!middle)
		return stack_list_frame(profile, (struct listed_frame){.name = text, "", ""});
	*middle = *last = '\0';
	text_to_uint(last + 1, 0, UINT32_MAX, &line);
	return stack_list_frame(profile, (struct listed_frame){middle + 1, text, "", .line = (u32)line});
}

static bool read_line(void *context, char *line)
{
	struct stack_list *list = context;

	if (*line == '#') {
		read_setting(list, line);
		return true;
	}

	/* In full mode there are three: the time, whether the thread was idle, and the change in memory. */
	char *metrics = text_lines_cut_last_word(line);
	const char *first = strsep(&metrics, ",");
	const char *process = strsep(&line, ";");
	const char *thread = strsep(&line, ";");
	bool is_memory = list->unit == LISTED_BYTES;
	u64 pid;
	u64 value;

	if (!first || !thread || *process != 'P' || *thread != 'T' ||
	    !text_to_uint(process + 1, 0, UINT32_MAX, &pid))
		return false;
	/* Memory that was given back. */
	if (is_memory && *first == '-')
		return true;
	if (!text_to_uint(first, 0, LISTED_LARGEST_SUM / NS_PER_US, &value))
		return false;
	for (char *frame; (frame = strsep(&line, ";"));)
		stack_list_push(list, read_frame(list->profile, frame));
	if (metrics && *metrics == '1')
		stack_list_push(list, profile_add_marker(list->profile, MARKER_SLEEPING, NULL));

	/* The number of the interpreter may come first. */
	u32 tid = (u32)strtoull((strchr(thread, ':') ?: thread) + 1, NULL, 10);

	return stack_list_close(list, (struct profile_process){.pid = (u32)pid},
	                        (struct profile_thread){.tid = tid}, is_memory ? value : value * NS_PER_US);
}

int austin_read(struct stack_list *list, FILE *file, const char *path, struct error *error)
{
	list->format = "Austin's text";
	list->unit = LISTED_NANOSECONDS;

	size_t bad = text_lines_read(file, read_line, list);

	if (bad)
		return FAIL(error, EINVAL,
		            "line %zu of %s is not a sample of Austin's, which is 'P1;T1;FRAMES NUMBER'; "
		            "mend it, or start it with #",
		            bad, path);
	return 0;
}
