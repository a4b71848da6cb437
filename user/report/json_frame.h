/* What the parts of report's JSON share. */
#pragma once

#include "base/json.h"
#include "profile/profile.h"

/* An empty text is null, and so is a number that is not known. */
void json_put_known(yajl_gen json, const char *key, const char *text);
void json_put_if(yajl_gen json, const char *key, bool is_known, u64 value);
/* The keys that say which frame an object is about. */
void report_put_frame(yajl_gen json, const struct profile *profile, u32 id);
