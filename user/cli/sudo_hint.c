#include "cli/sudo_hint.h"

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

#define MAX_ARGUMENTS 65536

static void append_quoted(char **line, const char *word)
{
	SCOPED(mem_release) char *quoted = text_shell_word(word);

	text_append(line, " %s", quoted);
}

/* Whether the user's PATH finds a program of this name outside the system's directories. */
static bool needs_path(const char *word)
{
	SCOPED(mem_release) char *path = mem_string(getenv("PATH") ? getenv("PATH") : "");

	for (char *rest = path, *directory;
	     *word && !strchr(word, '/') && (directory = strsep(&rest, ":"));) {
		SCOPED(mem_release) char *program = mem_format("%s/%s", directory, word);

		if (access(program, X_OK) == 0)
			return !text_matches_any(
			        directory, (const char *[]){"/bin", "/sbin", "/usr/bin", "/usr/sbin", NULL});
	}
	return false;
}

char *sudo_hint(void)
{
	size_t size = 0;
	/* Not main()'s arguments, which the parser has put in another order. */
	SCOPED(mem_release) char *arguments = file_read("/proc/self/cmdline", MAX_ARGUMENTS, &size);
	SCOPED(mem_release) char *self = realpath("/proc/self/exe", NULL);

	if (!geteuid() || !arguments || !self || size == MAX_ARGUMENTS)
		return NULL;

	SCOPED(mem_release) char *line = mem_string("");
	bool keeps_path = false;

	append_quoted(&line, self);
	for (const char *word = arguments; (word += strlen(word) + 1) < arguments + size;) {
		append_quoted(&line, word);
		keeps_path |= needs_path(word);
	}
	return mem_format("sudo%s%s", keeps_path ? " env \"PATH=$PATH\"" : "", line);
}
