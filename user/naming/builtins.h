/*
 * What Python calls a file's native functions: "zlib.compress", "list.__contains__". Stripping removes the
 * symbols, but never the tables through which Python finds the functions. A function that serves under two
 * different names gets neither, since a sample cannot tell which was called.
 */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"

/* With its NUL. Longer ones are ignored. */
#define BUILTIN_MAX_NAME 160

/* Zeroed to start with. */
struct builtins {
	struct hashmap by_address;
	VEC(char) names;
};

void builtins_free(struct builtins *builtins);
size_t builtins_bytes(const struct builtins *builtins);

/*
 * `owner` is the function's type or module, or "" if that is not known. A `name` of NULL says that the
 * function has some use without a name.
 */
void builtins_add(struct builtins *builtins, u64 address, const char *owner, const char *name);
/* Gives the code at `piece` whatever name the function has. */
void builtins_add_piece(struct builtins *builtins, u64 function, u64 piece);
/* The name of the function that starts there, or NULL. Valid until the next addition. */
const char *builtins_find(const struct builtins *builtins, u64 address);

/* Whether the function has a name with an owner, or is known to be shared. */
bool builtins_is_settled(const struct builtins *builtins, u64 address);

/* Whether the text could be an identifier, or several with dots between them. */
bool builtins_is_name(const char *text);
/* Whether a PyMethodDef could have these ml_flags. */
bool builtins_are_flags(u32 flags);
