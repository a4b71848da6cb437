/* What a backend is told about each process. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct label {
	char *name;      /* As Pyroscope spells it. */
	char *attribute; /* As OpenTelemetry does. */
	char *value;
};

typedef VEC(struct label) label_vec;

void label_vec_free(label_vec *labels);

bool labels_has(const label_vec *labels, const char *name);
/* Appends the user's "KEY=VALUE". */
int labels_parse(label_vec *labels, const char *text, struct error *error);
/* Ours and the user's, which replace ours of the same name. None has an empty value. */
label_vec labels_of_process(const struct profile *profile, u32 process, const label_vec *given);
