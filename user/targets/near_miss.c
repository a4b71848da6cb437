#include "targets/near_miss.h"

#include <ctype.h>

#include "base/text.h"

#define NAMES_OFFERED 5

struct name {
	const char *text;
	size_t likeness;
};

/* The length of the longest run of letters that both have. */
static size_t likeness(const char *a, const char *b)
{
	size_t best = 0;

	for (; *a; a++) {
		for (const char *from = b; *from; from++) {
			size_t run = 0;

			while (a[run] && tolower((u8)a[run]) == tolower((u8)from[run]))
				run++;
			best = MAX(best, run);
		}
	}
	return best;
}

static int likest_first(const void *a, const void *b)
{
	const struct name *left = a;
	const struct name *right = b;

	return left->likeness != right->likeness ? COMPARE(right->likeness, left->likeness)
	                                         : strcmp(left->text, right->text);
}

static char *why_none_named(const struct tracker *tracker, const char *wanted)
{
	VEC(struct name) names = {0};
	bool is_matched = false;
	size_t offered = 0;

	tracker_for(target, tracker) {
		if (target->verdict != TARGET_WANTED)
			continue;
		is_matched |= strncmp(target->comm, wanted, sizeof(target->comm) - 1) == 0;
		vec_push(&names, (struct name){target->comm, likeness(target->comm, wanted)});
	}
	vec_sort(&names, likest_first);

	char *text =
	        is_matched ? NULL : mem_format("no process that we could sample is named '%s' now", wanted);

	vec_for(name, &names)
		if (text && (name == names.items || strcmp(name->text, name[-1].text) != 0) &&
		    offered++ < NAMES_OFFERED)
			text_append(&text, "%s'%s'", offered == 1 ? "; --comm could take " : ", ",
			            name->text);
	vec_free(&names);
	return text;
}

static bool has_user(const struct tracker *tracker, u32 uid)
{
	tracker_for(target, tracker)
		if (target->verdict == TARGET_WANTED && proc_status_number(target->pid, "Uid", true) == uid)
			return true;
	return false;
}

char *why_none_selected(const struct tracker *tracker)
{
	const struct selection *selection = tracker->options.selection;

	if (!tracker->pythons_found && !selection->all_processes)
		return mem_string("no Python process ran; 'pyebpf ps' lists those in view");
	if (selection->match_uid && !has_user(tracker, selection->uid))
		return mem_format(
		        "no process that we could sample is user %u's now; 'pyebpf ps' lists those in view",
		        selection->uid);
	return selection->comm ? why_none_named(tracker, selection->comm) : NULL;
}
