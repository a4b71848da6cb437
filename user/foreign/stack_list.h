/* What a file of another profiler comes to: stacks, each with an amount, and no times. */
#pragma once

#include "profile/profile.h"

enum listed_unit {
	LISTED_SAMPLES,
	LISTED_NANOSECONDS,
	LISTED_EVENTS,
	LISTED_BYTES,
};

struct listed_stack {
	u32 thread;
	u32 stack;
	u32 related;
	u16 state;
	u16 role;
};

struct listed_amount {
	u64 value;
	u64 count; /* Of the entries that were added up. */
};

struct stack_list {
	struct profile *profile;
	const char *wanted; /* The measure to read, of a file that has several; or NULL. */
	bool has_measures;  /* It is such a file. */
	const char *format; /* "folded text", for messages. */
	enum listed_unit unit;
	char event[48];
	bool knows_mode;
	bool knows_states; /* It tells running from waiting, and the interpreter from other code. */
	enum profile_mode mode;
	u64 period; /* These two are nanoseconds, or 0 if the file does not say. */
	u64 duration;
	u64 sum;
	struct hashmap amounts; /* From a listed_stack to a listed_amount. */
	struct listed_stack open;
	size_t depth;
};

/* A frame as other formats give it. A text that is not known is empty. */
struct listed_frame {
	const char *name;
	const char *file;
	const char *object;
	u32 line;
	u32 first_line;
};

#define STACK_LIST(into)                                                                                     \
	((struct stack_list){.profile = (into),                                                              \
	                     .amounts = HASHMAP(struct listed_stack, struct listed_amount)})
#define LISTED_LARGEST_SUM (1ULL << 62)

void stack_list_free(struct stack_list *list);

bool stack_list_is_native_source(const char *path);
u32 stack_list_object(struct profile *profile, const char *path);
/* Tells the frame's kind by its texts, and returns its id. */
u32 stack_list_frame(struct profile *profile, struct listed_frame frame);

/* Adds a frame beneath those of the open stack. */
void stack_list_push(struct stack_list *list, u32 frame);
/* Ends the open stack. Returns false if the sum would pass LISTED_LARGEST_SUM. */
bool stack_list_close(struct stack_list *list, struct profile_process process, struct profile_thread thread,
                      u64 value);
/* Sets the unit by its name, and returns what one of it is in that unit; or 0 for a name that is not known.
 */
u64 stack_list_set_unit(struct stack_list *list, const char *name);
