/*
 * What is wrong, by rules over a reading. No rule speaks without evidence, and being busy is not a finding.
 * Each service is judged by itself, and processes are one service if they share a cgroup.
 */
#pragma once

#include "findings/finding.h"
#include "tables/sequence.h"

/* In order. The reading must be one for people. */
void findings_init(found_vec *findings, const struct reading *reading, const struct sequence *sequence);
void findings_free(found_vec *findings);
/* Whether the rules have had all that they look at, so that no finding means that nothing is wrong. */
bool findings_see_all(const struct reading *reading);

/* The command that shows more. `source` is what `report` needs to read the same again. The caller frees it.
 */
NEVER_NULL char *finding_command(const struct found *finding, const char *source);
