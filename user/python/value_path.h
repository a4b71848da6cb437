/* The way to a value that the user has named: FUNCTION:VARIABLE.attribute[key], or context:NAME. */
#pragma once

#include "base/error.h"
#include "python/code_cache.h"

#define PATH_MAX_STEPS 8
#define PATH_MAX_NAME 64
#define PATH_MAX_TEXT 80

struct path_step {
	char name[PATH_MAX_NAME];
	bool is_key;
	bool is_number;
};

struct value_path {
	const char *text;                       /* As it was typed. Not owned. */
	char function[4 * PATH_MAX_NAME];       /* Empty for a context variable. */
	struct path_step steps[PATH_MAX_STEPS]; /* The first is the variable. */
	size_t count;
	char label[2 * PATH_MAX_NAME]; /* The key under which its value is kept. */
};

/* The message says what is wrong with the text, without quoting it. */
int value_path_parse(const char *text, struct value_path *path, struct error *error);

/* How far a path has led. */
struct path_progress {
	size_t steps;
	char type[PATH_MAX_NAME]; /* Of the object that those steps gave. */
};

/*
 * Goes on from the variable's value. Returns the text of a string or a number, for the caller to free, or
 * NULL. `progress` changes only if this got further.
 */
char *value_path_follow(const struct py_reader *py, const struct value_path *path, u64 value,
                        struct path_progress *progress);

/* Whether the code is the function that a user calls NAME, Class.NAME or FILE:NAME. */
bool code_is_called(const struct py_code *code, const char *wanted);
