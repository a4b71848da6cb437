/*
 * Stands in for process/remote.c, through the linker's --wrap. It serves a subject's memory with some lies in
 * it, allows as much work as the real reader, and aborts if a caller goes on for far longer than that.
 *
 * A lie is aimed at a site: a chain of calls that ends in a read. Sites are numbered as they first appear.
 * So a field that is read once is as likely a victim as the thousands of keys that a search passes over.
 */
#pragma once

#include "subject.h"

#define MAX_LIES 8
#define MAX_SITES 2048

enum lie_kind {
	LIE_SMALL,
	LIE_HUGE,
	LIE_NEARBY,
	LIE_FLIPPED_BIT,
	LIE_ANY_WORD,
	LIE_SEEN_WORD,    /* What some site read last. Such pointers make cycles, and confuse types. */
	LIE_SEEN_ADDRESS, /* Where it read that. */
	LIE_REPEATS,      /* A few words fill the whole read, however long: an array of equal items. */
	LIE_UNREADABLE,
	LIE_KINDS,
};

enum lie_reach {
	REACH_READ,    /* As when the process changes its memory meanwhile. */
	REACH_ADDRESS, /* Every later read of that word. */
	REACH_SITE,    /* Every later read from that site. */
	REACHES,
};

/* Any bytes are a valid one, since each field is taken modulo its range. */
struct lie {
	u16 site;
	u16 visit;
	u16 word;
	u8 kind;
	u8 reach;
	u64 operand;
};

/* How often each site reads when it is told no lies. */
struct site_census {
	u32 sites;
	u32 visits[MAX_SITES];
	u32 array_count;
	u16 arrays[MAX_SITES]; /* The sites that read many words at once. */
};

/*
 * Calls `run`, whose reads get the subject's memory. Without lies it fills the census, which lies then need.
 * At all other times reads go to the real reader.
 */
void hostile_memory_serve(const struct subject *subject, struct site_census *census, const struct lie *lies,
                          size_t count, void (*run)(void));
