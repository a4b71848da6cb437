#include "heap/reader.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "heap/strays.h"
#include "known/origin_path.h"

#define MOST_MODULES 65536
#define MOST_THREADS 65536
#define MOST_TRIES 32
#define MOST_FRAMES (1U << 20)
#define THREAD_STATE_SIZE 400
#define MOST_STATIC_DATA (16U << 20)
#define DATA_AT_ONCE (1U << 20)
/* Each word of the heap may be read and followed, and a stray's twice. */
#define STEPS_A_WORD 4
#define LEAST_STEPS (1U << 24)

static bool has_ended(const struct heap_reader *reader)
{
	return poll(&(struct pollfd){reader->pidfd, POLLIN, 0}, 1, 0) > 0;
}

static u64 status_bytes(u32 pid, const char *key)
{
	return (u64)MAX(proc_status_number(proc_live_thread(pid), key, true), 0) << 10;
}

static int check_python(struct heap_reader *reader, struct error *error)
{
	struct target *target = reader->target;
	SCOPED(remote_close) struct remote memory = target_memory(target);
	int scanned = target_scan(target, &reader->modules, 0, 0);

	target_review(target);
	vec_for(runtime, &target->runtimes)
		runtime_check(runtime, &memory, false);

	const struct runtime *runtime = target_main_runtime(target);

	if (has_ended(reader))
		return FAIL(error, ESRCH, "process %u has ended; 'pyebpf ps' lists those that run",
		            target->pid);
	if (scanned == -EACCES ||
	    (runtime && !remote_word(&memory, runtime->walk.interpreters) && !memory.pid))
		return FAIL(error, EACCES,
		            "there is no permission to read the memory of process %u; use sudo", target->pid);
	if (!runtime)
		return FAIL(error, EINVAL, "process %u is not CPython; 'pyebpf ps' lists those that are",
		            target->pid);
	/* A layout that does not fit may also hide that the interpreter has started. */
	if (runtime->check == RUNTIME_UNCHECKED && reader->modules.options.forced_version.major)
		return FAIL(error, EINVAL, "process %u does not look like Python %s; check --python-version",
		            target->pid, runtime->interpreter->title);
	if (runtime_problem(runtime))
		return FAIL(error, ENOTSUP, "the heap of process %u cannot be read, because %s", target->pid,
		            runtime_problem(runtime));
	if (runtime->check != RUNTIME_MATCHES)
		return FAIL(error, EAGAIN, "the interpreter of process %u has not started yet; try again",
		            target->pid);
	if (runtime->interpreter->table.gc_header < 0)
		return FAIL(error, ENOTSUP,
		            "process %u is Python %s, and a heap can be read from 3.8; 'pyebpf record -e "
		            "page-faults' shows "
		            "which lines touch new memory",
		            target->pid, runtime->interpreter->title);
	if (status_bytes(target->pid, "RssAnon") > HEAP_MOST_BYTES)
		return FAIL(error, E2BIG,
		            "process %u has over %llu GiB of heap, which would take too long to read; choose "
		            "a smaller worker",
		            target->pid, HEAP_MOST_BYTES >> 30);
	return 0;
}

int heap_reader_open(struct heap_reader *reader, u32 pid, struct py_version version, struct error *error)
{
	*reader = (struct heap_reader){.target = target_new(pid, 0, 0),
	                               .pidfd = (int)syscall(SYS_pidfd_open, pid, 0)};

	int code = errno;

	profile_init(&reader->profile);
	places_init(&reader->places, &reader->profile);
	modules_init(&reader->modules, (struct module_options){.forced_version = version}, &reader->counters);
	reader->walker = user_walker_new(&reader->modules);
	if (reader->pidfd < 0)
		return FAIL(error, code, "there is no process %u; 'pyebpf ps' lists the Python processes",
		            pid);

	struct proc_status status = {0};
	int result = proc_check(error);

	proc_status(pid, &status);
	memcpy(reader->target->comm, status.comm, sizeof(status.comm));
	target_describe(reader->target);
	return result ? result : check_python(reader, error);
}

void heap_reader_close(struct heap_reader *reader)
{
	user_walker_free(reader->walker);
	target_free(reader->target);
	modules_free(&reader->modules);
	places_free(&reader->places);
	profile_free(&reader->profile);
	vec_free(&reader->counters);
	fd_release(&reader->pidfd);
}

static void add_globals(struct heap_walk *w, u64 globals)
{
	const struct py_reader *py = w->types->py;

	if (!globals || is_marked(&w->marks, globals))
		return;

	u32 name = heap_name_at(w->types, py_dict_find(py, globals, "__name__"));
	SCOPED(mem_release) char *file = py_read_text(py, py_dict_find(py, globals, "__file__"));
	bool is_mine = file ? origin_of_path(file) == ORIGIN_MINE
	                    : strcmp(profile_string(w->places->profile, name), "__main__") == 0;

	remote_renew(py->memory);
	if (!name)
		return;

	u32 place = places_root(w->places, PLACE_MODULE, name, is_mine);

	w->places->all.items[place].file = profile_add_string(w->places->profile, file ? file : "");
	walk_add_root(w, globals, place, STEP_NAMES);
}

static void add_module(struct heap_walk *w, u64 module)
{
	const struct py_reader *py = w->types->py;

	if (py_is_instance(py, module, "module"))
		add_globals(w, py_field(py, module, py->table->module_dict));
}

/* A module comes before those that import from it, except for __main__. So a variable gets its first name. */
static void add_modules(struct heap_walk *w, const struct runtime *runtime)
{
	const struct py_reader *py = w->types->py;
	u64 modules = py_modules(py, runtime->walk.interpreters);
	u64 main = py_dict_find(py, modules, "__main__");
	py_item_vec items = {0};

	py_dict_items(py, modules, MOST_MODULES, &items);
	vec_for(item, &items)
		if (item->value != main)
			add_module(w, item->value);
	add_module(w, main);
	vec_free(&items);
}

/* The outer frames first, since they last longer. */
static void append_frames(const struct chain_copy *chain, address_vec *frames)
{
	for (size_t i = chain->links.len; i-- && frames->len < MOST_FRAMES;)
		if (chain->links.items[i].entry.python.kind <= PY_FRAME_IDLE)
			vec_push(frames, chain->links.items[i].frame);
}

/* A running thread's chain may break off as it is read, so that goes on until two readings end alike. */
static void list_threads(struct heap_reader *reader, const struct py_reader *py, address_vec *threads,
                         address_vec *frames)
{
	const struct py_layout *layout = &py->table->walk;
	u64 interpreter = py_main_interpreter(py, target_main_runtime(reader->target)->walk.interpreters);
	struct chain_copy chain = {0};

	for (u64 thread = py_field(py, interpreter, layout->interp_threads);
	     thread && threads->len < MOST_THREADS; thread = py_field(py, thread, layout->tstate_next)) {
		struct python_chain head = {.tstate = thread,
		                            .thread_id = py_field(py, thread, layout->tstate_thread_id)};
		u64 earlier = UINT64_MAX;

		vec_push(threads, thread);
		for (int tries = 0; tries < MOST_TRIES; tries++) {
			remote_renew(py->memory);
			user_walk_python(reader->walker, &head, false, &chain);

			u64 outermost = chain.links.len ? vec_last(&chain.links).frame : 0;

			if (chain.end == END_TOO_DEEP || (!chain.end && outermost == earlier))
				break;
			earlier = chain.end ? earlier : outermost;
		}
		append_frames(&chain, frames);
	}
	vec_free(&chain.links);
}

static void list_greenlets(struct heap_reader *reader, const struct py_reader *py, address_vec *frames)
{
	struct target *target = reader->target;
	const struct runtime *runtime = target_main_runtime(target);
	SCOPED(greenlet_census_free) struct greenlet_census census = {0};
	struct chain_copy chain = {0};
	address_vec states = {0};

	target_find_greenlets(target, &census);
	if (!census.code_end)
		return;

	remote_renew(py->memory);
	greenlets_list(&census, runtime, py, &states);
	vec_for(state, &states) {
		struct parked_greenlet parked;

		remote_renew(py->memory);
		if (!greenlet_read(py, *state, &parked))
			continue;
		user_walk_greenlet(reader->walker, &parked, &chain);
		append_frames(&chain, frames);
	}
	vec_free(&chain.links);
	vec_free(&states);
}

/* Each stage gets what the earlier ones have left, so a name that lasts is preferred to one that does not. */
static void walk_roots(struct heap_reader *reader, struct heap_walk *w, const struct runtime *runtime)
{
	const struct py_reader *py = w->types->py;
	const struct interpreter *python = runtime->interpreter;
	address_vec threads = {0};
	address_vec frames = {0};

	/* Where frames are objects, a traceback leads to those that still run. */
	list_threads(reader, py, &threads, &frames);
	vec_for(frame, &frames)
		if (!py->table->walk.has.interpreter_frames)
			mark_object(&w->marks, *frame);
	add_modules(w, runtime);
	/* A script that exec() runs has globals, and no module. */
	vec_for(frame, &frames)
		add_globals(w, py_field(py, *frame, py->table->frame_globals));
	walk_stage(w);
	walk_tasks(w);
	threads.len = frames.len = 0;
	list_threads(reader, py, &threads, &frames);
	list_greenlets(reader, py, &frames);
	vec_for(frame, &frames) {
		u32 place = walk_frame_place(w, *frame, PLACE_FRAME);

		if (!place)
			continue;
		census_at(w->census, place)->arrivals++;
		references_of_frame(&w->referrer, *frame);
		walk_add_found(w, place);
	}
	walk_stage(w);
	vec_for(thread, &threads) {
		references_in(&w->referrer, *thread, THREAD_STATE_SIZE);
		walk_add_found(w, places_other(w->places, "[thread states]"));
	}
	walk_stage(w);
	for (u64 at = 0, size = MIN(python->data_size + python->bss_size, MOST_STATIC_DATA); at < size;
	     at += DATA_AT_ONCE) {
		references_in(&w->referrer, ((runtime->bias + python->data_start) & ~7ULL) + at,
		              MIN(size - at, DATA_AT_ONCE));
		walk_add_found(w, places_other(w->places, "[the interpreter]"));
	}
	walk_stage(w);
	vec_free(&threads);
	vec_free(&frames);
}

int heap_reader_read(struct heap_reader *reader, struct census *census, struct error *error)
{
	struct target *target = reader->target;
	u64 began = clock_read(CLOCK_MONOTONIC);

	*census = (struct census){.time = clock_read(CLOCK_REALTIME)};

	int result = check_python(reader, error);

	if (result)
		return result;

	const struct runtime *runtime = target_main_runtime(target);
	SCOPED(remote_close) struct remote memory = target_memory(target);
	struct py_reader py = {&memory, &runtime->interpreter->table};
	SCOPED(heap_types_free) struct heap_types types;
	SCOPED(walk_free)
	struct heap_walk walk = {census,
	                         &reader->places,
	                         &types,
	                         &target->space,
	                         status_bytes(target->pid, "VmSize"),
	                         .steps_left = LEAST_STEPS +
	                                       STEPS_A_WORD * status_bytes(target->pid, "RssAnon") / 8};

	heap_types_init(&types, &py, &reader->profile, runtime->walk.code_type);
	user_walk_aim(reader->walker, target, runtime, &memory);
	walk_init(&walk, reader->shows_keys);
	walk_roots(reader, &walk, runtime);
	strays_walk(&walk, runtime);
	walk_settle_shares(&walk);
	footprint_read(&census->footprint, target->pid);
	census->took = clock_read(CLOCK_MONOTONIC) - began;
	if (has_ended(reader) || !census->footprint.of[FOOTPRINT_RSS])
		return FAIL(error, ESRCH,
		            "process %u ended while its heap was read; 'pyebpf ps' lists those that run",
		            target->pid);
	return 0;
}
