#include "kernel/verifier_log.h"

#include <bpf/libbpf.h>

#define LOG_STATISTICS 4
#define BEFORE_COUNT "processed "

void verifier_log_request(verifier_log_vec *logs, struct bpf_object *object)
{
	struct bpf_program *program = NULL;

	logs->len = 0;
	bpf_object__for_each_program(program, object)
		vec_push(logs, (struct verifier_log){0});
	vec_for(log, logs) {
		program = bpf_object__next_program(object, program);
		snprintf(log->program, sizeof(log->program), "%s", bpf_program__name(program));
		bpf_program__set_log_buf(program, log->text, sizeof(log->text));
		bpf_program__set_log_level(program, LOG_STATISTICS);
	}
}

unsigned long verifier_log_instructions(const struct verifier_log *log)
{
	const char *line = strstr(log->text, BEFORE_COUNT);

	return line ? strtoul(line + strlen(BEFORE_COUNT), NULL, 10) : 0;
}
