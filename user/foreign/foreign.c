#include "foreign/foreign.h"

#include <regex.h>

#include "base/text.h"
#include "foreign/readers.h"
#include "foreign/text_lines.h"

#define UNPACK "unpack it first"

static const struct {
	const char *start;
	const char *name;
	const char *remedy;
} refused[] = {
        {"PERFILE2", "perf's data file", "fold it with 'perf script | stackcollapse-perf.pl'"},
        {"# callgrind format", "a callgrind profile, which holds no stacks", FOREIGN_REMEDY},
        {"\x04\x22\x4d\x18", "compressed with LZ4, as memray's captures are", FOREIGN_REMEDY},
        {"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK},
        {"\3757zXZ", "compressed with xz", UNPACK},
        {"PK\3\4", "a zip archive", UNPACK},
        {"<!doctype html", "a web page", "open it in a browser, or name the capture that it was made from"},
        {"<!DOCTYPE html", "a web page", "open it in a browser, or name the capture that it was made from"},
        {"<?xml", "an SVG picture or other XML",
         "open it in a browser, or name the capture that it was made from"},
        {"<svg", "an SVG picture", "open it in a browser, or name the capture that it was made from"},
};

static bool matches(const char *text, const char *pattern)
{
	regex_t regex;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		return false;

	bool found = !regexec(&regex, text, 0, NULL, 0);

	regfree(&regex);
	return found;
}

/* It starts with the tag of one of a profile's fields, and soon has a byte that no text has. */
static bool may_be_pprof(const char start[INPUT_PEEK])
{
	u8 field = (u8)*start >> 3;
	u8 wire = (u8)*start & 7;

	return field >= 1 && field <= 15 && (wire == 0 || wire == 2) &&
	       (strpbrk(start, "\b\x10") || (*start == '2' && !start[1] && start[2]));
}

int foreign_read(struct stack_list *list, FILE *file, const char start[INPUT_PEEK], const char *path,
                 struct error *error)
{
	const char *text = text_without_bom(start);

	for (size_t i = 0; i < COUNT(refused); i++)
		if (text_starts_with(text, refused[i].start))
			return FAIL(error, EINVAL, "%s is %s; %s", path, refused[i].name, refused[i].remedy);
	if (text_starts_with(start, "MOJ") && start[3] < '\t')
		return FAIL(error, EINVAL,
		            "%s is in Austin's binary format, MOJO; convert it with mojo2austin", path);
	/* marshal's dict, whose first key is a tuple. The top bit of each is a flag. */
	if ((start[0] & 0x7f) == '{' && (start[1] & 0x7f) == ')' && start[2] == 3)
		return FAIL(error, EINVAL,
		            "%s has cProfile's statistics, which hold no stacks; " FOREIGN_REMEDY, path);
	if (!memcmp(start, "FLR", sizeof("FLR")) || !memcmp(start, "memray", sizeof("memray")))
		return FAIL(error, EINVAL, "%s is a recording of %s; " FOREIGN_REMEDY, path,
		            *start == 'F' ? "Java's Flight Recorder" : "memray");
	if (matches(text, "^[^;\n]* [0-9/]+ +(\\[[0-9]+] +)?[0-9]+\\.[0-9]+: [^;\n]*:[ \r]*\n"))
		return FAIL(error, EINVAL,
		            "%s is the text of 'perf script'; fold it with stackcollapse-perf.pl", path);
	if (may_be_pprof(start))
		return pprof_read(list, file, path, error);
	if (matches(text, "^[[:space:]]*(\\[[[:space:]]*)?\\{[[:space:]]*\""))
		return speedscope_read(list, file, path, error);
	if (matches(text, "^[[:space:]]*(# austin: |P[0-9]+;T[0-9a-f:]+[; ])"))
		return austin_read(list, file, path, error);
	return folded_read(list, file, path, error);
}
