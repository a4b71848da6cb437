#include "cli/command.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "cli/sudo_hint.h"

#define SPACE " \t\r\n"

int command_status(int result, const struct error *error)
{
	if (!result)
		return EXIT_OK;

	SCOPED(mem_release) char *hint = strstr(error->text, "with sudo") ? sudo_hint() : NULL;

	notice("%s%s%s", error->text, hint ? ". The command: " : "", hint ? hint : "");
	return EXIT_FAILED;
}

void usage_error(const struct argp_state *state, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	notice("%s (see '%s --help')", message, state->name);
	exit(EXIT_USAGE);
}

u64 option_uint(const struct argp_state *state, const char *option, const char *value, u64 low, u64 high)
{
	u64 number;

	if (!text_to_uint(value, low, high, &number))
		usage_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		            option, low, high, value);
	return number;
}

u64 option_duration(const struct argp_state *state, const char *option, const char *value)
{
	u64 nanoseconds;

	if (!text_to_duration(value, &nanoseconds) || !nanoseconds)
		usage_error(state, "%s takes a positive time such as 30, 0.5, 10m or 2h, not '%s'", option,
		            value);
	return nanoseconds;
}

int option_choice(const struct argp_state *state, const char *option, const char *value,
                  const char *const *choices)
{
	char list[256] = "";

	for (int i = 0; choices[i]; i++) {
		size_t used = strlen(list);

		if (strcmp(choices[i], value) == 0)
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s",
		         !i               ? ""
		         : choices[i + 1] ? ", "
		                          : " or ",
		         choices[i]);
	}
	usage_error(state, "%s takes %s, not '%s'", option, list, value);
}

enum profile_mode option_mode(const struct argp_state *state, const char *value)
{
	const char *modes[MODE_COUNT + 1] = {0};

	for (enum profile_mode mode = 0; mode < MODE_COUNT; mode++)
		modes[mode] = mode_info(mode)->name;
	return option_choice(state, "--mode", value, modes);
}

void option_pids(const struct argp_state *state, const char *option, const char *value, id_vec *pids)
{
	SCOPED(mem_release) char *copy = mem_string(value);

	if (*value == '-' || !value[strspn(value, SPACE)])
		usage_error(state, "%s got no process id but '%s'; if it came from pgrep, nothing matched",
		            option, value);
	/* Commas part the ids as ps does, and white space as pgrep does. */
	for (char *rest = copy; rest;) {
		char *list = strsep(&rest, ",");
		char *next;
		const char *word = strtok_r(list, SPACE, &next);

		do {
			u64 pid;

			if (!word || !text_to_uint(word, 1, INT32_MAX, &pid))
				usage_error(state, "%s takes process ids such as 1234 or 1234,5678, not '%s'",
				            option, value);
			vec_push(pids, (u32)pid);
		} while ((word = strtok_r(NULL, SPACE, &next)));
	}
}

bool is_pid_list(const char *word)
{
	return *word && !word[strspn(word, "0123456789," SPACE)];
}

u64 option_size(const struct argp_state *state, const char *option, const char *value)
{
	static const char units[] = "KMGT";
	size_t digits = strspn(value, "0123456789");
	SCOPED(mem_release) char *number = mem_copy(value, digits);
	const char *unit = value[digits] ? strchr(units, toupper((u8)value[digits])) : NULL;
	unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
	u64 size;

	if (!unit || value[digits + 1] || !text_to_uint(number, 1, UINT64_MAX >> shift, &size))
		usage_error(state, "%s takes a whole number and K, M, G or T, such as 500M, not '%s'", option,
		            value);
	return size << shift;
}
