/* Tells the format of a file that is no capture, and reads it or refuses it by its name. */
#pragma once

#include "base/error.h"
#include "base/input.h"
#include "foreign/stack_list.h"

/* `start` is as input_open() gives it. */
int foreign_read(struct stack_list *list, FILE *file, const char start[INPUT_PEEK], const char *path,
                 struct error *error);
