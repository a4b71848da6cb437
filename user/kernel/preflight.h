/* Whether this host lets us sample, and if not, exactly why. */
#pragma once

#include "base/error.h"

/* Each passes, or fails with the cause and the remedy. */
int preflight_privileges(struct error *error);
int preflight_btf(struct error *error);
int preflight_lockdown(struct error *error);

/* By its CAP_ number. */
bool preflight_has_capability(int capability);
/* Raises the limits on descriptors and locked memory as far as we may. */
void preflight_raise_limits(void);
/* If `code` is a refusal that has a known cause, says so in `error`. `action` completes "cannot ...". */
bool preflight_explain_denial(const char *action, int code, struct error *error);
