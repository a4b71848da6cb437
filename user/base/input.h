/* A file or standard input, read through gzip if it is compressed. */
#pragma once

#include <stdio.h>

#include "base/types.h"

#define INPUT_PEEK 256

/*
 * "-" is standard input. Copies the first bytes to `start`, padded and ended with zeroes, without consuming
 * them. Returns NULL with errno set. Damage to the compression shows in ferror(), as EBADMSG. Close it with
 * fclose().
 */
FILE *input_open(const char *path, char start[INPUT_PEEK]);
