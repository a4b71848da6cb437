/* A reading as a capture, in which the path to a holder is a stack. */
#pragma once

#include "base/output.h"
#include "heap/reader.h"

int flame_write(struct heap_reader *reader, struct census *census, struct output *output,
                struct error *error);
