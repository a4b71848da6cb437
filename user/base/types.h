/* Fixed-width names and the few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A name for a macro's own variable, which no other use of that macro shadows. */
#define UNIQUE JOIN(macro_local_, __COUNTER__)
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

// NOLINTBEGIN(bugprone-macro-parentheses): names that are declared cannot stand in parentheses.

/* Evaluates each argument once, into the two names, which have the type in which C would compare them. */
#define WITH_BOTH(a_name, b_name, a, b, result)                                                              \
	({                                                                                                   \
		__typeof__(1 ? (a) : (b)) a_name = (a), b_name = (b);                                        \
		result(a_name, b_name);                                                                      \
	})
#define SMALLER(a_name, b_name) ((a_name) < (b_name) ? (a_name) : (b_name))
#define LARGER(a_name, b_name) ((a_name) > (b_name) ? (a_name) : (b_name))
#define ORDER(a_name, b_name) (((a_name) > (b_name)) - ((a_name) < (b_name)))

#undef MIN
#undef MAX
#define MIN(a, b) WITH_BOTH(UNIQUE, UNIQUE, a, b, SMALLER)
#define MAX(a, b) WITH_BOTH(UNIQUE, UNIQUE, a, b, LARGER)
/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) WITH_BOTH(UNIQUE, UNIQUE, a, b, ORDER)

/*
 * Heads a loop, and gives it a pointer that is evaluated once. The loop runs once, so `break` in the inner
 * one ends both.
 */
#define FOR_ONCE(name, pointer) for (__typeof__(&*(pointer)) name = (pointer); name; (name) = NULL)

// NOLINTEND(bugprone-macro-parentheses)

#define PRINTF(format_arg, first_arg) __attribute__((format(printf, format_arg, first_arg)))
#define UNUSED __attribute__((unused))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

static inline double percent_of(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
