/* What a Python file's path alone says of it. */
#pragma once

#include "base/memory.h"

enum origin {
	ORIGIN_NONE, /* Not Python, or not yet marked. */
	ORIGIN_MINE,
	ORIGIN_LIBRARY, /* Also code that was generated at run time, such as a dataclass's __init__. */
	ORIGIN_STDLIB,
};

enum origin origin_of_path(const char *path);
/* Whether a function of that name and file is one that Jinja or Tornado has made of a template. */
bool origin_is_template(const char *path, const char *name);
/* The end of a path after site-packages or its like, or NULL. */
const char *origin_within_installed(const char *path);
/* The end of a path from its package on: "django/db/utils.py". NULL if it is in no library's directory. */
const char *origin_within_library(const char *path);
/* "django.db.utils"; of a file outside the libraries, its name alone. The caller frees both. */
NEVER_NULL char *origin_module(const char *path);
/* "django", "json", or "generated code". */
NEVER_NULL char *origin_package(const char *path);
