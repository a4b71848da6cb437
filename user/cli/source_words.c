#include "cli/source_words.h"

#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "capture/capture.h"

static void add_word(char **words, const char *option, const char *value)
{
	if (!value)
		return;

	SCOPED(mem_release) char *printable = text_printable(value, strlen(value));
	SCOPED(mem_release) char *word = text_shell_word(printable);

	text_append(words, "%s %s", option, word);
}

/* "10m" would mean another time by then. */
static void add_moment(char **words, const char *option, u64 moment)
{
	char text[32];
	struct tm parts;

	if (moment &&
	    strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&(time_t){(time_t)(moment / NS_PER_S)}, &parts)))
		add_word(words, option, text);
}

char *source_words(struct inputs inputs, const struct policy *policy)
{
	const struct filter *filter = &policy->filter;
	char *words = mem_string("");

	for (size_t i = 0; i < inputs.count; i++) {
		struct stat file;

		if (stat(inputs.paths[i], &file) || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))) {
			free(words);
			return NULL;
		}
		if (inputs.count > 1 || strcmp(inputs.paths[i], CAPTURE_DEFAULT_PATH) != 0)
			add_word(&words, "", inputs.paths[i]);
	}
	add_moment(&words, " --since", filter->since);
	add_moment(&words, " --until", filter->until ? filter->until + NS_PER_S - 1 : 0);
	if (filter->from || filter->to)
		text_append(&words, " --time %g,", (double)filter->from / NS_PER_S);
	if (filter->to)
		text_append(&words, "%g", (double)filter->to / NS_PER_S);
	vec_for(pid, &filter->pids)
		text_append(&words, "%s%u", pid == filter->pids.items ? " --pid " : ",", *pid);
	add_word(&words, " --thread", filter->thread);
	add_word(&words, " --container", filter->container);
	add_word(&words, " --endpoint", filter->requests.endpoint);
	for (size_t i = 0; policy->view.mine.items[i]; i++)
		add_word(&words, " --mine", policy->view.mine.items[i]);
	return words;
}
