#include "analysis/folded_text.h"

#include <ctype.h>

#include "base/text.h"

/* What formats that need a rate are told. It is py-spy's, and nearly ours. */
#define NOMINAL_PERIOD (10 * NS_PER_MS)
#define LARGEST_SUM (1ULL << 39)
#define LONGEST_LINE (16 << 20)
#define BOM "\xef\xbb\xbf"

struct parser {
	struct profile *profile;
	VEC(struct total) totals; /* Each has its number in `count`. */
	enum profile_mode mode;
	u64 sum;
};

static u32 add_object(struct profile *profile, const char *name)
{
	static const char *const libc[] = {"libc.so*", "libc-*",   "libm.so*", "libpthread*",
	                                   "ld-*",     "\\[vdso]", NULL};
	static const char *const python[] = {"python*", "libpython*", NULL};
	u32 role = text_matches_any(name, libc)     ? OBJECT_LIBC
	           : text_matches_any(name, python) ? OBJECT_INTERPRETER
	                                            : OBJECT_OTHER;

	return profile_add_object(
	        profile, (struct profile_object){.path = profile_add_string(profile, name), .role = role});
}

/* Cuts "name (place)" in two, and returns the place or NULL. Both may have brackets of their own. */
static char *split_place(char *text)
{
	size_t length = strlen(text);
	size_t depth = 0;

	for (size_t at = length; text_ends_with(text, ")") && at > 2; at--) {
		depth += text[at - 1] == ')';
		if (text[at - 1] != '(' || --depth)
			continue;
		if (text[at - 2] != ' ')
			break;
		text[at - 2] = text[length - 1] = '\0';
		return text + at;
	}
	return NULL;
}

static void read_place(struct profile *profile, char *place, struct profile_frame *frame)
{
	static const char *const native_sources[] = {"*.[chS]", "*.cc",  "*.[ch]pp", "*.cxx",
	                                             "*.rs",    "*.inc", NULL};
	char *colon = strrchr(place, ':');
	u64 line = 0;
	bool has_line = colon && (text_to_uint(colon + 1, 0, UINT32_MAX, &line) || strcmp(colon, ":?") == 0);

	if (has_line)
		*colon = '\0';
	frame->line = has_line ? (u32)line : 0;
	if (text_matches_any(place, native_sources)) {
		char *file = strchr(place, ' ');

		frame->file = profile_add_string(profile, file ? file + 1 : place);
		if (file)
			*file = '\0';
		frame->object = add_object(profile, place);
	} else if (has_line || strpbrk(place, "/<") || text_ends_with(place, ".py")) {
		frame->kind = FRAME_PYTHON;
		frame->file = profile_add_string(profile, place);
	} else {
		frame->object = add_object(profile, place);
	}
}

static u32 read_frame(struct profile *profile, char *text)
{
	struct profile_frame frame = {.kind = FRAME_NATIVE};

	if (text_ends_with(text, "_[k]")) {
		frame.kind = FRAME_KERNEL;
		text[strlen(text) - strlen("_[k]")] = '\0';
	} else if (*text == '[' && text_ends_with(text, "]")) {
		return profile_add_marker(profile, marker_of_text(text), text);
	} else {
		char *place = split_place(text);

		if (place)
			read_place(profile, place, &frame);
		if (frame.kind == FRAME_NATIVE && (strstr(text, "@0x") || text_starts_with(text, "0x")))
			frame.flags = FRAME_UNNAMED;
	}
	frame.name = profile_add_string(profile, text);
	return profile_add_frame(profile, frame);
}

/* Ours are "[process 12 name]" and "[thread 13 name]", py-spy's 'process 12:"command"' and "thread (13):
 * name". */
static bool read_owner(struct profile *profile, char *text, const char *word, u32 *id, u32 *name)
{
	bool is_ours = *text == '[';
	char *rest = text + is_ours;

	if (!text_starts_with(rest, word))
		return false;
	rest += strlen(word);

	bool in_brackets = *rest == '(';

	if (!isdigit((u8)rest[in_brackets]))
		return false;
	*id = (u32)strtoull(rest + in_brackets, &rest, 0);
	rest += strspn(rest, "): \"");
	/* Of a command line, only the program. */
	*name = profile_add_bytes(profile, rest,
	                          is_ours ? strlen(rest) - text_ends_with(rest, "]")
	                                  : strcspn(rest, in_brackets ? "" : " \""));
	return true;
}

static void read_stack(struct parser *p, char *text, struct total *total)
{
	struct profile *profile = p->profile;
	struct profile_process process = {0};
	struct profile_thread thread = {0};
	size_t depth = 0;

	for (char *frame; (frame = strsep(&text, ";"));) {
		if (!*frame ||
		    (!depth && (read_owner(profile, frame, "process ", &process.pid, &process.name) ||
		                read_owner(profile, frame, "thread ", &thread.tid, &thread.comm))))
			continue;
		if (++depth > PROFILE_MAX_DEPTH)
			continue;
		total->stack = profile_add_stack(profile, total->stack,
		                                 depth == PROFILE_MAX_DEPTH && text
		                                         ? profile_add_marker(profile, MARKER_TRUNCATED, NULL)
		                                         : read_frame(profile, frame));

		enum marker_kind marker = profile_leaf(profile, total->stack)->marker;

		if (marker == MARKER_GIL_HOLDER)
			p->mode = MODE_GIL_WAIT;
		if (marker == MARKER_GIL_HOLDER || marker == MARKER_GIL_WAIT)
			total->state = STATE_GIL_WAIT;
		else if (!total->state && (marker == MARKER_SLEEPING || marker == MARKER_RUNNABLE))
			total->state = marker == MARKER_SLEEPING ? STATE_SLEEPING : STATE_RUNNABLE;
	}
	if (!total->stack)
		total->stack =
		        profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_NO_PYTHON, NULL));
	if (total->state != STATE_RUNNING && p->mode == MODE_CPU)
		p->mode = MODE_WALL;
	thread.process = profile_add_process(profile, process);
	total->thread = profile_add_thread(profile, thread);
}

static bool read_line(struct parser *p, char *line)
{
	size_t length = strlen(line);
	struct total total = {0};

	while (length && isspace((u8)line[length - 1]))
		line[--length] = '\0';
	if (line[strspn(line, " \t")] == '#' || !length)
		return true;
	while (length && !isblank((u8)line[length - 1]))
		length--;
	if (!length || !text_to_uint(line + length, 0, LARGEST_SUM - p->sum, &total.count))
		return false;
	while (length && isblank((u8)line[length - 1]))
		length--;
	line[length] = '\0';
	read_stack(p, line + strspn(line, " \t"), &total);
	p->sum += total.count;
	if (total.count)
		vec_push(&p->totals, total);
	return true;
}

/* Returns false at the end. Stops early at a NUL or LONGEST_LINE, so that no binary file is read whole. */
static bool next_line(FILE *file, byte_vec *line, bool *is_text)
{
	int byte;

	line->len = 0;
	while ((byte = getc_unlocked(file)) > 0 && byte != '\n' && byte != '\r' && line->len < LONGEST_LINE)
		vec_push(line, (u8)byte);
	if (byte == '\r' && (byte = getc_unlocked(file)) != '\n' && ungetc(byte, file) != EOF)
		byte = '\n';
	*is_text = byte == '\n' || byte == EOF;
	vec_push(line, 0);
	return byte != EOF || line->len > 1;
}

static int read_lines(struct parser *p, FILE *file, const char *path, struct error *error)
{
	byte_vec line = {0};
	size_t number = 0;
	bool is_good = true;

	while (is_good && next_line(file, &line, &is_good)) {
		char *text = (char *)line.items;

		number++;
		is_good = is_good && read_line(p, text + (text_starts_with(text, BOM) ? strlen(BOM) : 0));
	}
	vec_free(&line);
	if (ferror(file))
		return FAIL(error, errno, "cannot read %s: %s; copy it again", path, strerror(errno));
	if (!p->totals.len)
		return FAIL(error, EINVAL,
		            "%s is not a pyebpf capture, nor folded stacks in UTF-8; make one with 'pyebpf "
		            "record'",
		            path);
	if (!is_good)
		return FAIL(error, EINVAL,
		            "line %zu of %s is not a folded stack: it must end in a space and a whole "
		            "number, and all "
		            "must add up to under 2^39; mend it, or start it with #",
		            number, path);
	return 0;
}

static int check_fit(const struct dataset *dataset, enum profile_mode mode, const char *path,
                     struct error *error)
{
	const struct filter *filter = &dataset->filter;
	const struct profile_info *info = &dataset->profile.info;

	if (filter->from || filter->to || filter->since || filter->until || filter->gil_only ||
	    (filter->has_mode && filter->mode != mode))
		return FAIL(
		        error, EINVAL,
		        "%s is folded text, which has no times, GIL or other modes to filter by; leave those "
		        "options out, or read the capture",
		        path);
	if (info->period && (!dataset->is_folded || info->mode != mode))
		return FAIL(error, EINVAL,
		            "%s is folded text, and counts in another unit than the files before it; read "
		            "them apart",
		            path);
	return 0;
}

int folded_text_read(struct dataset *dataset, FILE *file, const char *path, struct error *error)
{
	struct parser p = {.profile = &dataset->profile};
	int result = read_lines(&p, file, path, error);

	result = result ? result : check_fit(dataset, p.mode, path, error);
	if (!result) {
		dataset->is_folded = true;
		dataset->profile.info = (struct profile_info){.period = NOMINAL_PERIOD, .mode = p.mode};
		vec_for(total, &p.totals) {
			total->weight = total->count * (p.mode == MODE_CPU ? NOMINAL_PERIOD : NS_PER_US);
			total->count = p.mode == MODE_CPU ? total->count : 1;
			dataset_add_timeless(dataset, *total);
		}
	}
	vec_free(&p.totals);
	return result;
}
