/* Takes one member out of a zip archive, as Python's zipimport would. ZIP64 and encryption are not read. */
#pragma once

#include "base/vec.h"

/* Replaces `bytes` with the member, which may have at most `limit`. Returns 0 or a negative errno. */
int zip_read(int fd, const char *name, size_t limit, byte_vec *bytes);
