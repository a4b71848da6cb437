/* The screen of `pyebpf top`. It takes over the terminal, so there is one at a time. */
#pragma once

#include "base/error.h"
#include "reading/reading.h"

struct top_view;

/* Fails unless standard input and output are a terminal, so that a caller can find out before slow work. */
int top_view_check(struct error *error);
/* NULL on failure. While it is open, standard error is held back, and its last line is shown. */
struct top_view *top_view_open(struct view_options options, struct error *error);
/* Gives the terminal back, as exit() and fatal signals also do. Accepts NULL. */
void top_view_close(struct top_view *view);

/* Shows the window, whose info says when it starts and ends. It is from reading_new_dataset(), and the view
 * takes it over. */
void top_view_update(struct top_view *view, struct dataset *window);
/* Handles pending keys and a change of size, without blocking. False means quit. */
bool top_view_input(struct top_view *view);
