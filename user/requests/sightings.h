/* From BPF's records to the starts and the ends of work. They must come in order, and without delay. */
#pragma once

#include "requests/ledger.h"

void sightings_socket(struct ledger *ledger, struct target *target, const struct socket_event *event);
void sightings_call(struct ledger *ledger, struct target *target, const struct call_event *event);
void sightings_tasks(struct ledger *ledger, struct target *target, const struct tasks_event *event);
/* Takes each code object as it is first seen. If its calls are requests, BPF is told. */
void sightings_code(struct ledger *ledger, struct target *target, const struct py_code *code);
/* Takes a sample that came before BPF knew of a function, and so shows a call that no record has opened. */
void sightings_early_call(struct ledger *ledger, struct target *target, const struct sample_event *sample);
