/*
 * Tells apart the few kinds of object that lie between one asyncio task and the next. Most of their types
 * have no symbol, or are made at run time, so they are known by tp_name.
 */
#pragma once

#include "walk.h"

#define MAX_BASES 4

enum object_kind {
	KIND_OTHER,
	KIND_GENERATOR, /* Or a coroutine or an async generator, which are laid out alike. */
	KIND_WRAPPER,   /* Its first field is what awaiting it really awaits. */
	KIND_TASK,
	KIND_FUTURE,
	KIND_TASK_WAKEUP, /* Up to 3.9. Its first field is the task. */
	KIND_BUILTIN,     /* Its second field is __self__. */
	KIND_FUNCTION,
	KIND_BOUND, /* A method or a partial, whose first field is the function. */
};

/* The nth word after an object's header. */
WALK_INLINE __u64 read_field(struct walk *w, __u64 object, int n)
{
	return read_word(w, object + w->py.layout.object_size + 8LL * n);
}

/* Eight characters of a literal as one word, worked out by the compiler. */
#define TEXT_BYTE(literal, at_literal)                                                                       \
	((__u64)(literal "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")[at_literal] << (at_literal) % 8 * 8)
#define TEXT_HALF(literal, at_literal)                                                                       \
	(TEXT_BYTE(literal, at_literal) | TEXT_BYTE(literal, (at_literal) + 1) |                             \
	 TEXT_BYTE(literal, (at_literal) + 2) | TEXT_BYTE(literal, (at_literal) + 3))
#define TEXT_WORD(literal, at_literal) (TEXT_HALF(literal, at_literal) | TEXT_HALF(literal, (at_literal) + 4))
#define IS_NAMED(literal) (first == TEXT_WORD(literal, 0) && second == TEXT_WORD(literal, 8))

/* A mask of the word's bytes before its first zero. */
WALK_INLINE __u64 before_zero(__u64 word)
{
	__u64 zeroes = (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL;

	return (zeroes - 1) & ~zeroes;
}

/*
 * The name of a built-in type is a constant in its file. A forked child has that page in memory only once it
 * has used it, and BPF cannot bring it in, so user space is asked.
 */
WALK_INLINE int kind_as_told(struct walk *w)
{
	__u64 type = w->py.types.type;

	ROLLED for (int i = 0; i < MAX_TYPE_KINDS; i++)
	{
		__u64 told = w->py.asyncio.type_kinds[i];

		if ((told ^ type) << (64 - TYPE_KIND_SHIFT) == 0)
			return (int)(told >> TYPE_KIND_SHIFT);
	}
	w->sample.unnamed_type = type;
	w->urgent = true;
	return KIND_OTHER;
}

/* By the first 16 characters of the name of py.types.type alone. */
STEP(kind_by_name)
{
	__u64 name = read_word(w, w->py.types.type + w->py.layout.type_name);

	if (!env_read(w, w->text, 16, name))
		return name ? kind_as_told(w) : KIND_OTHER;

	__u64 mask = before_zero(w->text[0]);
	__u64 first = w->text[0] & mask;
	__u64 second = ~mask ? 0 : w->text[1] & before_zero(w->text[1]);

	if (IS_NAMED("async_generator"))
		return KIND_GENERATOR;
	if (IS_NAMED("async_generator_") || IS_NAMED("coroutine_wrapper") || IS_NAMED("anext_awaitable"))
		return KIND_WRAPPER;
	if (IS_NAMED("_asyncio.Task"))
		return KIND_TASK;
	if (IS_NAMED("_asyncio.Future"))
		return KIND_FUTURE;
	if (IS_NAMED("TaskWakeupMethWrapper"))
		return KIND_TASK_WAKEUP;
	if (IS_NAMED("builtin_function"))
		return KIND_BUILTIN;
	if (IS_NAMED("function"))
		return KIND_FUNCTION;
	return IS_NAMED("method") || IS_NAMED("functools.partial") ? KIND_BOUND : KIND_OTHER;
}

/* Of py.types.object. An instance of a subclass is of its base's kind. */
STEP(classify)
{
	struct python_state *py = &w->py;
	__u64 type = py->types.object > 0xffff ? read_word(w, py->types.object + py->layout.object_type) : 0;

	if (!type)
		return KIND_OTHER;
	if (type == py->runtime.coroutine_type || type == py->runtime.generator_type)
		return KIND_GENERATOR;

	__u64 key = mix(py->salt + py->walk_number, type);
	__u64 index = key >> 32;

	OPAQUE(index);

	struct known_type *known = &py->types.known[index & (KNOWN_TYPES - 1)];

	if (known->key == key)
		return (int)known->kind;
	known->key = key;
	py->types.type = type;
	ROLLED for (int i = 0; i < MAX_BASES; i++)
	{
		known->kind = RUN(kind_by_name, w);
		if (known->kind || !(py->types.type = read_word(w, py->types.type + py->layout.type_base)))
			break;
	}
	return (int)known->kind;
}

WALK_INLINE enum object_kind kind_of(struct walk *w, __u64 object)
{
	w->py.types.object = object;
	return RUN(classify, w);
}
