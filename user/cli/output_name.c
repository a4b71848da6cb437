#include "cli/output_name.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

void output_name_check(const struct argp_state *state, const char *pattern)
{
	if (!pattern)
		usage_error(state,
		            "--expand-output needs a name to expand; add -o, as in -o rank-%%h-%%p.data");
	for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
		if (!at[1] || !strchr("ph%", at[1]))
			usage_error(state,
			            "--expand-output knows %%p, %%h and %%%%, but '%s' has another '%%'; "
			            "write it as %%%%",
			            pattern);
}

char *output_name_expand(const char *pattern, const struct selection *selection)
{
	u32 pid = selection->launched   ? selection->launched
	          : selection->pids.len ? selection->pids.items[0]
	                                : (u32)getpid();
	char *name = mem_string("");
	struct utsname host;

	uname(&host);
	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%')
			text_append(&name, "%c", *at);
		else if (*at == 'p')
			text_append(&name, "%u", pid);
		else
			text_append(&name, "%s", host.nodename);
	}
	return name;
}

void output_name_warn(const char *path)
{
	if (text_has_suffix(path, ".json"))
		notice("warning: %s will be a capture and not JSON; for JSON add -f speedscope or -f "
		       "firefox, or read it with 'pyebpf report --json'",
		       path);
	else if (text_has_suffix(path, ".txt"))
		notice("warning: %s will be a capture and not text; for text add -f folded, or read it with "
		       "'pyebpf report'",
		       path);
}
