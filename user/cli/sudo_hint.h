/* "Use sudo" is not enough in a venv or under ~/.local: sudo's own PATH has neither us nor the user's Python.
 */
#pragma once

/* The line for a shell that repeats this run under sudo. NULL for root. The caller frees it. */
char *sudo_hint(void);
