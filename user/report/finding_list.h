/* Findings, for people and as JSON. `source` is as for finding_command(), or NULL to leave the commands out.
 */
#pragma once

#include "base/json.h"
#include "findings/findings.h"
#include "report/sheet.h"

#define FINDINGS_SHOWN 4

/* The first `limit` of them. */
void report_findings(struct sheet *sheet, const found_vec *findings, const char *source, size_t limit);
/* Adds the key "findings". */
void report_findings_json(yajl_gen json, const struct profile *profile, const found_vec *findings,
                          const char *source);
