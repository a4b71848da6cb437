/*
 * Finds the sampled thread's PyThreadState, from which its frames hang. There are three ways to it:
 *
 * 1. The "attached" slot, which _PyThreadState_GET reads: a thread-local variable, or a global that names
 *    the GIL's holder. It is cleared whenever the thread releases the GIL.
 * 2. The thread's "own" slot, which PyGILState_GetThisThreadState reads, and which outlasts a release.
 * 3. Each interpreter's list of threads, as PyInterpreterState_ThreadHead and PyThreadState_Next walk it.
 *
 * BPF cannot call pthread_getspecific or __tls_get_addr, so it follows libc's tables itself.
 */
#pragma once

#include "walk.h"

#define MAX_LISTED_THREADS 4096
#define GLIBC_KEYS_PER_BLOCK 32
#define MAX_PTHREAD_KEY 1024
/* No libc puts its thread descriptor, or static TLS, further than this from the thread pointer. */
#define NEAR_THREAD_POINTER 4096
#define MAX_STATIC_TLS (1 << 24)

WALK_INLINE __u64 key_slot(struct walk *w, const struct tstate_slot *slot)
{
	__u64 table = w->thread_pointer + slot->offset;
	__u32 key;

	if (!env_read(w, &key, sizeof(key), slot->address) || key >= MAX_PTHREAD_KEY)
		return 0;
	if (slot->kind == SLOT_MUSL_KEY)
		return read_word(w, table) + 8ULL * key;

	/* An entry is a sequence number and a value. The first block lies just before the table. */
	__u64 block = key < GLIBC_KEYS_PER_BLOCK ? table - 16ULL * GLIBC_KEYS_PER_BLOCK
	                                         : read_word(w, table + 8ULL * (key / GLIBC_KEYS_PER_BLOCK));

	return block + 16ULL * (key % GLIBC_KEYS_PER_BLOCK) + 8;
}

WALK_INLINE __u64 dynamic_tls_slot(struct walk *w, const struct tstate_slot *slot)
{
	__u64 pair[2];

	if (!env_read(w, pair, sizeof(pair), slot->address))
		return 0;
	if (slot->kind == SLOT_TLS_DESCRIPTOR) {
		/* Its argument is an offset from the thread pointer, or points at a module id and offset. */
		if (pair[1] + MAX_STATIC_TLS < 2ULL * MAX_STATIC_TLS)
			return w->thread_pointer + pair[1] + slot->offset;
		if (!env_read(w, pair, sizeof(pair), pair[1]))
			return 0;
	}

	__u64 blocks = read_word(w, w->thread_pointer + ARCH_DTV(w->py.runtime.musl));

	return read_word(w, blocks + pair[0] * (w->py.runtime.musl ? 8 : 16)) + pair[1] + slot->offset;
}

/* Copies the thread state at chain.tstate. Whatever led there, it counts only if it names this thread. */
STEP(load_tstate)
{
	const struct py_layout *layout = &w->py.layout;

	if (!w->py.chain.tstate ||
	    !read_object(w, w->tstate, layout->tstate_thread_id + 8, w->py.chain.tstate))
		return 0;
	w->py.chain.thread_id = FIELD64(w->tstate, layout->tstate_thread_id);
	/* A main thread whose thread pointer is not known yet has the oldest thread state. */
	if (!w->thread_pointer)
		return w->sample.pid == w->sample.tid && !FIELD64(w->tstate, layout->tstate_next);
	return w->thread_pointer - w->py.chain.thread_id < NEAR_THREAD_POINTER;
}

STEP(follow_slot)
{
	const struct tstate_slot *slot = &w->py.search.slot;
	__u64 address;

	if (slot->kind == SLOT_NONE)
		return 0;
	if (slot->kind == SLOT_GLOBAL)
		address = slot->address;
	else if (slot->kind == SLOT_TLS_FIXED)
		address = w->thread_pointer + slot->offset;
	else if (slot->kind == SLOT_TLS_INITIAL)
		address = w->thread_pointer + read_word(w, slot->address) + slot->offset;
	else if (slot->kind == SLOT_GLIBC_KEY || slot->kind == SLOT_MUSL_KEY)
		address = key_slot(w, slot);
	else
		address = dynamic_tls_slot(w, slot);
	/* A failed read leaves an address near 0, and a fault there is slow. */
	w->py.chain.tstate = address > 0xffff ? read_word(w, address) : 0;
	return RUN(load_tstate, w);
}

WALK_INLINE bool tstate_has_frames(const struct walk *w)
{
	const struct py_layout *layout = &w->py.layout;

	if (!layout->has.frame_in_cframe)
		return FIELD64(w->tstate, layout->tstate_frame) != 0;
	return FIELD64(w->tstate, layout->tstate_cframe) != w->py.chain.tstate + layout->tstate_root_cframe;
}

STEP(try_listed_thread)
{
	struct python_state *py = &w->py;

	if (!py->chain.tstate) {
		if (!py->search.next_interp)
			return 0;
		py->chain.tstate = read_word(w, py->search.next_interp + py->layout.interp_threads);
		py->search.next_interp = read_word(w, py->search.next_interp + py->layout.interp_next);
		return 1;
	}
	py->chain.thread_id = 0;
	if (RUN(load_tstate, w) && tstate_has_frames(w))
		return 0;
	py->chain.tstate = py->chain.thread_id ? FIELD64(w->tstate, py->layout.tstate_next) : 0;
	return 1;
}
REPEATED(try_listed_threads, try_listed_thread, MAX_LISTED_THREADS / 64)

/* The newest interpreter comes first, so a sub-interpreter wins over the one that called it. */
WALK_INLINE bool search_thread_lists(struct walk *w, __u64 first_interp)
{
	w->py.search.next_interp = first_interp;
	w->py.chain.tstate = 0;
	if (try_listed_threads(w))
		w->py.chain.end = END_TOO_DEEP;
	return w->py.chain.end == END_COMPLETE && w->py.chain.tstate;
}

enum tstate_source {
	TSTATE_NONE,
	TSTATE_ATTACHED,
	TSTATE_FOUND,
};

STEP(find_tstate)
{
	struct python_state *py = &w->py;

	py->search.slot = py->runtime.attached;
	if (RUN(follow_slot, w))
		return TSTATE_ATTACHED;
	py->search.slot = py->runtime.own;
	if (!w->thread_pointer)
		py->search.slot.kind = SLOT_NONE;
	if (py->search.slot.kind != SLOT_NONE && !RUN(follow_slot, w))
		return TSTATE_NONE;
	/* Where a global names the GIL's holder, the key does not follow a thread into a sub-interpreter. */
	if (py->search.slot.kind != SLOT_NONE && py->runtime.attached.kind != SLOT_GLOBAL)
		return TSTATE_FOUND;

	__u64 first_interp = py->runtime.interpreters ? read_word(w, py->runtime.interpreters) : 0;

	if (py->search.slot.kind != SLOT_NONE &&
	    (!first_interp || first_interp == FIELD64(w->tstate, py->layout.tstate_interp)))
		return TSTATE_FOUND;
	return search_thread_lists(w, first_interp) ? TSTATE_FOUND : TSTATE_NONE;
}

/* Needs py.interp. */
WALK_INLINE __u64 gil_of_thread(struct walk *w)
{
	return w->py.layout.has.gil_per_interpreter ? read_word(w, w->py.interp + w->py.layout.interp_gil)
	                                            : w->py.runtime.gil;
}

/* Asks the GIL itself who holds it, and whether this thread sleeps on it. */
STEP(read_gil)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 gil = py->gil;

	if (!gil || !read_object(w, w->text, layout->gil_locked + 4, gil))
		return 0;
	py->chain.gil_holder = FIELD64(w->text, layout->gil_holder);
	if (w->futex - gil < (__u64)layout->gil_size)
		py->chain.flags = CHAIN_AWAITS_GIL;
	else if ((__s32)FIELD32(w->text, layout->gil_locked) > 0 && py->chain.gil_holder == py->chain.tstate)
		py->chain.flags = CHAIN_HOLDS_GIL;
	return 0;
}
