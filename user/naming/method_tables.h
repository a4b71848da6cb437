/*
 * Finds the PyModuleDefs, PyTypeObjects, PyType_Specs, PySlots and PyMethodDefs among a file's variables, by
 * their shapes. Counted from the name, those are the same in every CPython, so no version need be known.
 */
#pragma once

#include "binary/image.h"
#include "naming/builtins.h"

/* Whether the file is an extension: it makes a module or a type. */
bool method_tables_expected(const struct image *image);
void method_tables_read(struct builtins *builtins, const struct image *image);
