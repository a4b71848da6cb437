#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

void error_describe(struct error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
}

static void say(const char *message)
{
	SCOPED(mem_release) char *clean = text_printable(message, strlen(message));

	/* On a terminal the status line may be in the way. */
	fprintf(stderr, "%spyebpf: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", clean);
}

void notice(const char *format, ...)
{
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	say(message);
}

void notice_once(const char *format, ...)
{
	static text_vec said;
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	vec_for(earlier, &said)
		if (strcmp(*earlier, message) == 0)
			return;
	if (said.len < 100)
		vec_push(&said, mem_string(message));
	say(message);
}
