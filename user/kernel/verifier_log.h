/* How much work the verifier had with each program. Before Linux 5.16 only its log tells. */
#pragma once

#include "base/vec.h"

struct bpf_object;

struct verifier_log {
	char program[32];
	char text[16384];
};

typedef VEC(struct verifier_log) verifier_log_vec;

/* Call it before the load, which fills `logs`. A refusal then leaves no trace of instructions. */
void verifier_log_request(verifier_log_vec *logs, struct bpf_object *object);
/* The instructions that it went through, or 0 if the program was not loaded. */
unsigned long verifier_log_instructions(const struct verifier_log *log);
