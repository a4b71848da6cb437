/*
 * An asyncio task has no caller on the stack. Its logical caller is the task that awaits it, so once a task's
 * coroutines are pushed, this pushes its name and goes on with that one (Modules/_asynciomodule.c).
 *
 * From 3.14 a future names its awaiter. Otherwise that is found among the callbacks that run when the future
 * is done. A plain `await` leaves one that wakes the awaiter. gather(), wait_for() and task groups leave a
 * Python function, from which a route that user space has worked out leads on (user/python/await_routes.h).
 *
 * A task may also hand work to a pool's thread or to a greenlet. Its frames then follow that one's own.
 */
#pragma once

#include "python_frame.h"
#include "python_types.h"

#define YIELD_FROM 72 /* The opcode, up to 3.10. */
#define RESUMES_AWAIT                                                                                        \
	2 /* From 3.11, the least argument of a RESUME that follows `yield from` or `await`.                 \
	   */
#define MAX_CALLBACKS 8
#define DICT_ENTRY 24
#define SEARCHED_SLOTS 64
#define MAX_DICT_ENTRIES (HASHED_BYTES / DICT_ENTRY)

/* The first fields of a FutureObj. */
enum {
	FUTURE_CALLBACK = 1,
	FUTURE_MORE_CALLBACKS = 3,
};

enum generator_state {
	GENERATOR_SUSPENDED,
	GENERATOR_RUNNING,
	GENERATOR_FINISHED,
};

WALK_INLINE __u64 frame_of_generator(struct walk *w, __u64 generator)
{
	__u64 field = generator + w->py.layout.gen_frame;

	return w->py.layout.has.interpreter_frames ? field : read_word(w, field);
}

/* Copies its frame to w->small_frame, unless it has finished. */
WALK_INLINE enum generator_state load_generator(struct walk *w, __u64 generator)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;

	py->frame = frame_of_generator(w, generator);
	if (!py->frame || !read_object(w, w->small_frame, layout->frame_size, py->frame))
		return GENERATOR_FINISHED;
	if (!layout->has.interpreter_frames)
		return (layout->has.stack_depths ? (__s32)FIELD32(w->small_frame, layout->frame_stack_top) < 0
		                                 : !FIELD64(w->small_frame, layout->frame_stack_top))
		               ? GENERATOR_RUNNING
		               : GENERATOR_SUSPENDED;
	py->await.state = (__s32)(read_word(w, generator + layout->gen_state) << 24) >> 24;
	return py->await.state < layout->gen_running    ? GENERATOR_SUSPENDED
	       : py->await.state == layout->gen_running ? GENERATOR_RUNNING
	                                                : GENERATOR_FINISHED;
}

/* Whether the suspended frame in w->small_frame stands at an await, and not at its start or a bare yield. */
WALK_INLINE bool is_at_await(struct walk *w)
{
	const struct py_layout *layout = &w->py.layout;

	if (layout->has.awaiting_state)
		return w->py.await.state >= layout->gen_awaiting;
	if (layout->has.inline_bytecode)
		return (__u8)(read_word(w, FIELD64(w->small_frame, layout->frame_instr)) >> 24) >=
		       RESUMES_AWAIT;

	/* YIELD_FROM steps back, so that it runs again. */
	__s64 offset = instruction_offset(w, w->small_frame);
	__u64 bytecode = read_word(w, w->py.code.address + layout->code_instructions) + layout->bytes_data;

	return offset >= 0 && (__u8)read_word(w, bytecode + offset + 2) == YIELD_FROM;
}

/* What that frame awaits is on top of its value stack. */
STEP(find_awaited)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 top = FIELD64(w->small_frame, layout->frame_stack_top);

	if (!is_at_await(w))
		return 0;
	if (layout->has.stack_depths)
		top = 8LL * (__s32)top + (layout->has.interpreter_frames
		                                  ? py->frame + layout->frame_locals
		                                  : FIELD64(w->small_frame, layout->frame_values));
	py->await.awaitable = read_word(w, top - 8) & ~(__u64)layout->reference_tag;
	/* 3.15 keeps a null or a tagged index above it. */
	if (py->await.awaitable <= 0xffff)
		py->await.awaitable = read_word(w, top - 16) & ~(__u64)layout->reference_tag;
	return 0;
}

/* A running frame does not say where its value stack ends, but what it awaits links back to it. */
STEP(find_running_awaited)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 slot = layout->has.interpreter_frames ? py->frame + layout->frame_locals
	                                            : FIELD64(w->small_frame, layout->frame_values);

	ROLLED for (__u64 i = 0; i < SEARCHED_SLOTS; i++)
	{
		__u64 object = read_word(w, slot + 8 * i) & ~(__u64)layout->reference_tag;

		if (object > 0xffff &&
		    read_word(w, object + layout->object_type) == py->runtime.coroutine_type &&
		    read_word(w, frame_of_generator(w, object) + layout->frame_previous) == py->frame) {
			py->await.awaitable = object;
			break;
		}
	}
	return 0;
}

/* Pushes one suspended coroutine's frame, and moves to what it awaits. */
WALK_INLINE int push_awaiting(struct walk *w)
{
	struct python_state *py = &w->py;
	__u64 object = py->await.awaitable;
	enum object_kind kind = kind_of(w, object);

	py->await.awaitable = kind == KIND_WRAPPER ? read_field(w, object, 0) : 0;
	if (kind != KIND_GENERATOR)
		return 1;

	enum generator_state state = load_generator(w, object);

	/* A task group's children outlive a parent that was abandoned. */
	if (state == GENERATOR_FINISHED)
		return 0;
	py->code.address = FIELD64(w->small_frame, py->layout.frame_code) & ~(__u64)py->layout.reference_tag;
	if ((state == GENERATOR_RUNNING) != py->await.descends || identify_code(w, false) != END_COMPLETE)
		return push_python(w, PY_AWAITER_UNREAD, 0, 0);
	if (py->await.descends)
		RUN(find_running_awaited, w);
	else
		RUN(find_awaited, w);
	return push_python(w, PY_AWAITING, py->code.tag, (__s32)instruction_offset(w, w->small_frame));
}

/* The N of the str "Task-N" at py.string.object, in py.await.number. A server has no end of such names. */
STEP(parse_default_name)
{
	struct python_state *py = &w->py;
	const __u8 *text = (const __u8 *)w->text;

	if (!locate_part(w) || py->string.part.width != 1)
		return 0;

	__u64 size = py->string.part.size;

	OPAQUE(size);
	if (size <= 5 || size > 24 || !env_read(w, w->text, size, py->string.data) ||
	    w->text[0] << 24 != TEXT_WORD("Task-", 0) << 24)
		return 0;
	py->await.number = 0;
	ROLLED for (__u64 at = 5; at < 24 && at < size; at++)
	{
		__u8 digit = text[at] - '0';

		if (digit > 9)
			return 0;
		py->await.number = 10 * py->await.number + digit;
	}
	return 1;
}

/* Whether it is a default name. Its number is then in py.await.number. */
WALK_INLINE bool read_task_number(struct walk *w, __u64 name)
{
	struct python_state *py = &w->py;

	/* From 3.12, only the number of a default name is kept until someone asks for it. */
	if (read_word(w, name + py->layout.object_type) == py->runtime.long_type) {
		py->await.number = (__u32)read_word(w, name + py->layout.long_digits);
		return true;
	}
	select_part(w, PART_NAME, name);
	return RUN(parse_default_name, w);
}

WALK_INLINE int push_task_name(struct walk *w, __u64 name)
{
	if (read_task_number(w, name))
		return push_python(w, PY_TASK_NUMBERED, w->py.await.number,
		                   (__s32)task_place(w->py.await.future));

	__u64 tag = identify_name(w, name);

	return push_python(w, PY_TASK, tag, (__s32)task_place(w->py.await.future));
}

/* Modules/_collectionsmodule.c: its length, first and last block, and first index. A block starts with a
 * link. */
WALK_INLINE __u64 first_of_deque(struct walk *w, __u64 deque)
{
	return read_field(w, deque, 0)
	               ? read_word(w, read_field(w, deque, 1) + 8 + 8 * read_field(w, deque, 3))
	               : 0;
}

/* Moves py.types.object along py.await.path. Returns false if that has come to an empty deque. */
STEP(take_route)
{
	struct python_state *py = &w->py;
	const struct await_route *route = &py->await.path;

	ROLLED for (int i = 0; i < MAX_ROUTE_STEPS && i < route->steps; i++)
	{
		if (route->offsets[i] != STEP_INTO_DEQUE)
			py->types.object = read_word(w, py->types.object + route->offsets[i]) &
			                   ~(__u64)py->layout.reference_tag;
		else if (!(py->types.object = first_of_deque(w, py->types.object)))
			return 0;
	}
	return 1;
}

/* Tries one route from py.await.callback, whose code is py.code.address. Leaves its end in py.types.object.
 */
STEP(follow_route)
{
	struct python_state *py = &w->py;
	__u64 index = py->await.route++;

	OPAQUE(index);
	if (index >= MAX_AWAIT_ROUTES || py->asyncio.routes[index].code != py->code.address)
		return 0;

	py->await.path = py->asyncio.routes[index];
	py->types.object = py->await.callback;
	if (!RUN(take_route, w))
		return 1;

	enum object_kind kind = RUN(classify, w);

	return kind == KIND_TASK || kind == KIND_FUTURE;
}

WALK_INLINE void note_awaiter(struct walk *w, __u64 awaiter)
{
	w->py.await.has_several |= w->py.await.awaiter && w->py.await.awaiter != awaiter;
	w->py.await.awaiter = awaiter;
}

/* The future's nth callback. The first has a field of its own, and the others are in a list of pairs. */
WALK_INLINE __u64 read_callback(struct walk *w, __u64 n)
{
	const struct py_layout *layout = &w->py.layout;

	if (!n)
		return read_field(w, w->py.await.future, FUTURE_CALLBACK);

	__u64 items =
	        read_word(w, read_field(w, w->py.await.future, FUTURE_MORE_CALLBACKS) + layout->list_items);

	return read_word(w, read_word(w, items + 8 * (n - 1)) + layout->tuple_items);
}

WALK_INLINE int examine_callback(struct walk *w)
{
	struct python_state *py = &w->py;
	__u64 function = py->await.callback = read_callback(w, --py->await.callbacks);
	enum object_kind kind = kind_of(w, function);

	if (kind == KIND_TASK_WAKEUP || kind == KIND_BUILTIN) {
		__u64 task = read_field(w, function, kind == KIND_BUILTIN);

		/* task_fut_waiter lies just before the coroutine. */
		if (kind_of(w, task) == KIND_TASK &&
		    read_word(w, task + py->layout.task_coro - 8) == py->await.future)
			note_awaiter(w, task);
		return 1;
	}
	if (kind == KIND_BOUND)
		kind = kind_of(w, function = read_field(w, function, 0));
	if (kind != KIND_FUNCTION)
		return 1;
	py->code.address = read_word(w, function + py->layout.function_code);
	py->await.route = 0;
	ROLLED for (int i = 0; i < MAX_AWAIT_ROUTES; i++)
	{
		if (!RUN(follow_route, w))
			continue;
		if (py->types.object)
			note_awaiter(w, py->types.object);
		return 1;
	}
	/* Only user space can tell, by its name, whether this function should have had a route. */
	py->frame = py->await.callback;
	return identify_code(w, false) != END_COMPLETE || push_python(w, PY_AWAITER_UNREAD, py->code.tag, 0);
}

STEP(begin_awaiter_search)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 future = py->await.future;

	py->await.awaiter = py->await.has_several = py->await.callbacks = 0;
	py->await.is_searching = true;
	if (layout->has.task_waiters) {
		py->await.has_several = (__u8)read_word(w, future + layout->task_awaited_by_is_set);
		py->await.awaiter = read_word(w, future + layout->task_awaited_by);
		if (py->await.awaiter)
			return 0;
	}

	__u64 list = read_field(w, future, FUTURE_MORE_CALLBACKS);
	__u64 more = list ? read_field(w, list, 0) : 0;

	if (more < MAX_CALLBACKS)
		py->await.callbacks = more + 1;
	else
		py->await.has_several = true;
	return 0;
}

WALK_INLINE void begin_awaits(struct walk *w, __u64 task, __u64 awaitable)
{
	struct python_state *py = &w->py;

	py->await.future = py->await.first = task;
	py->await.awaitable = awaitable;
	py->await.is_task = py->await.active = true;
	py->await.is_searching = py->await.descends = false;
}

/* Does one of these: pushes a coroutine, pushes a task's name, examines a callback, or moves to the awaiter.
 */
STEP(await_step)
{
	struct python_state *py = &w->py;

	if (py->await.awaitable)
		return push_awaiting(w);
	if (!py->await.is_searching) {
		py->await.descends = false;
		RUN(begin_awaiter_search, w);
		/* A plain future, such as gather() makes, has no frames but may be awaited in turn. */
		return !py->await.is_task ||
		       push_task_name(w, read_word(w, py->await.future + py->layout.task_name));
	}
	if (py->await.callbacks)
		return examine_callback(w);
	if (py->await.has_several)
		py->chain.flags |= CHAIN_MORE_WAITERS;
	/* Tasks that await each other form a ring. */
	if (py->await.has_several || !py->await.awaiter || py->await.awaiter == py->await.first)
		return 0;
	py->await.future = py->await.awaiter;
	py->await.is_searching = false;
	py->await.is_task = kind_of(w, py->await.future) == KIND_TASK;
	if (py->await.is_task)
		py->await.awaitable = read_word(w, py->await.future + py->layout.task_coro);
	return 1;
}

WALK_INLINE void note_running_task(struct walk *w, __u64 task)
{
	struct python_state *py = &w->py;
	__u64 index = py->await.running_count;

	OPAQUE(index);
	if (!task || index >= MAX_RUNNING_TASKS)
		return;
	py->await.running[index].task = task;
	py->await.running[index].frame = frame_of_generator(w, read_word(w, task + py->layout.task_coro));
	py->await.running_count++;
}

STEP(note_listed_task)
{
	__u64 index = w->py.await.number++;

	OPAQUE(index);
	if (index < MAX_DICT_ENTRIES)
		note_running_task(w, w->text[index * DICT_ENTRY / 8 + 2]);
	return 0;
}

/*
 * Before 3.14 a dict maps each loop to the task that it is running. Which of them is this thread's shows
 * when the walk meets its outermost frame.
 */
STEP(find_running_tasks)
{
	struct python_state *py = &w->py;
	const struct py_asyncio *asyncio = &py->asyncio;

	if (py->layout.tstate_task >= 0) {
		note_running_task(w, read_word(w, py->chain.tstate + py->layout.tstate_task));
		return 0;
	}
	if (!asyncio->running_tasks || py->layout.task_coro < 0 || !read_field(w, asyncio->running_tasks, 0))
		return 0;

	/* A table this small has a byte of index for each bucket (Objects/dictobject.c). */
	__u64 keys = read_word(w, asyncio->running_tasks + asyncio->dict_keys);
	__u64 size = read_word(w, keys + asyncio->keys_size);
	__u64 buckets = asyncio->size_is_log2 ? 1ULL << (size & 31) : size;
	__u64 count = read_word(w, keys + asyncio->keys_used);

	OPAQUE(count);
	if (count > MAX_DICT_ENTRIES ||
	    !env_read(w, w->text, count * DICT_ENTRY, keys + asyncio->keys_data + buckets))
		return 0;
	py->await.number = 0;
	ROLLED for (__u64 i = 0; i < MAX_DICT_ENTRIES && i < count; i++) RUN(note_listed_task, w);
	return 0;
}

/* If py.frame is the outermost of a running task, its awaiters come next. */
STEP(leave_running_task)
{
	struct python_state *py = &w->py;

	ROLLED for (__u32 i = 0; i < MAX_RUNNING_TASKS && i < py->await.running_count; i++)
	{
		if (py->await.running[i].frame != py->frame)
			continue;
		py->await.running_count = 0;
		begin_awaits(w, py->await.running[i].task, 0);
		break;
	}
	return 0;
}

/* If py.frame is one in which a pool's thread runs a job, notes the job's future. */
STEP(seek_job)
{
	struct python_state *py = &w->py;

	ROLLED for (__u32 i = 0; i < MAX_JOB_ROUTES; i++)
	{
		if (!py->code.address || py->asyncio.jobs[i].code != py->code.address)
			continue;
		py->await.path = py->asyncio.jobs[i];
		py->types.object = py->frame;
		RUN(take_route, w);
		if (RUN(classify, w) != KIND_FUTURE)
			continue;
		py->await.job = py->types.object;
		py->await.seeks_job = false;
		break;
	}
	return 0;
}

/* After the thread's own frames. Returns whether those of its askers follow. */
STEP(begin_askers)
{
	struct python_state *py = &w->py;
	__u64 task =
	        py->await.running_count == 1 && py->asyncio.uses_greenlets ? py->await.running[0].task : 0;
	__u64 job = py->await.job;

	py->await.job = py->await.running_count = 0;
	if (!job && !task)
		return 0;
	begin_awaits(w, job ? job : task, job ? 0 : read_word(w, task + py->layout.task_coro));
	py->await.descends = py->await.is_task = !job;
	return push_python(w, PY_ASKERS, job ? HANDED_TO_THREAD : HANDED_TO_GREENLET, 0);
}
