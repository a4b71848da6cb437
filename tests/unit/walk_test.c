/* The walkers of bpf/, as stacks/user_walk.c builds them. */
#include "support.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "stacks/user_walk.h"

#define NOINLINE __attribute__((noinline, disable_tail_calls))

struct subject {
	struct modules modules;
	counter_vec counters;
	struct target *target;
	struct user_walker *walker;
	byte_vec record;
	byte_vec stack;
	struct raw_sample sample;
};

static void subject_open(struct subject *s, pid_t pid)
{
	*s = (struct subject){.target = target_new((u32)pid, 1, 0), .walker = user_walker_new(&s->modules)};
	modules_init(&s->modules, (struct module_options){0}, &s->counters);
	assert_int_equal(target_scan(s->target, &s->modules, 0, 1), 0);
	assert_true(target_review(s->target));
}

static void subject_close(struct subject *s)
{
	user_walker_free(s->walker);
	target_free(s->target);
	modules_free(&s->modules);
	vec_free(&s->counters);
	vec_free(&s->record);
	vec_free(&s->stack);
}

static void walk(struct subject *s, struct thread_snapshot thread)
{
	u64 start;

	thread.pid = thread.tid = s->target->pid;
	thread.has_user_stack = true;
	user_walk_thread(s->walker, s->target, &thread, false, &s->record, &s->stack, &start);
	s->sample = raw_sample_of((const void *)s->record.items,
	                          (struct stack_copy){start, s->stack.len, s->stack.items, NULL});
}

/* ---- The native walk, against libgcc's. ---- */

static struct subject self;
static VEC(u64) libgcc_frames;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, UNUSED void *argument)
{
	int is_exact;
	u64 pc = _Unwind_GetIPInfo(context, &is_exact);

	if (pc)
		vec_push(&libgcc_frames, pc - !is_exact);
	return _URC_NO_REASON;
}

static struct registers registers_of(const ucontext_t *context)
{
	static const u8 indexes[] = ARCH_SIGNAL_INDEXES;
#ifdef ARCH_X86_64
	const u64 *saved = (const void *)context->uc_mcontext.gregs;
#else
	const u64 *saved = (const void *)context->uc_mcontext.regs;
#endif
	struct registers registers = {.pc = saved[ARCH_SIGNAL_PC], .known = ~0U};

	for (size_t i = 0; i < COUNT(indexes); i++)
		registers.value[i] = saved[indexes[i]];
	return registers;
}

static NOINLINE void walk_here(void)
{
	ucontext_t context = {0};

	getcontext(&context);
	walk(&self, (struct thread_snapshot){.registers = registers_of(&context), .stack_end = UINT64_MAX});
	libgcc_frames.len = 0;
	_Unwind_Backtrace(note_frame, NULL);
}

static void begin_native(void)
{
	subject_open(&self, getpid());
}

/* `kind` is a rule that the walk must have used. */
static void end_native(enum walk_end end, enum rule_kind kind)
{
	bool used = false;

	assert_true(
	        user_walk_finish(self.walker, self.target, &self.sample, &(struct anchor_search){0}, false));
	assert_int_equal(self.sample.native_end, end);
	assert_int_equal(self.sample.native_frames, MIN(libgcc_frames.len, MAX_NATIVE_FRAMES));
	/* The two walks start at different places of one function. */
	for (u32 i = 1; i < self.sample.native_frames; i++) {
		u64 pc = self.sample.native[i].native.pc;
		const struct mapping *mapping = space_find(&self.target->space, pc, 0);

		assert_int_equal(pc, libgcc_frames.items[i]);
		used |= unwind_table_rule(&module_part_at(mapping->module, pc - mapping->bias)->table,
		                          pc - mapping->bias)
		                .kind == kind;
	}
	assert_true(used);
	subject_close(&self);
}

static int walk_in_comparison(UNUSED const void *a, UNUSED const void *b)
{
	walk_here();
	return 0;
}

TEST(native_through_libc)
{
	begin_native();
	qsort((int[]){1, 2}, 2, sizeof(int), walk_in_comparison);
	end_native(END_COMPLETE, RULE_OUTERMOST);
}

static void walk_in_handler(UNUSED int signal)
{
	walk_here();
}

TEST(native_through_a_signal_frame)
{
	begin_native();
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = walk_in_handler}, NULL);
	raise(SIGUSR1);
	end_native(END_COMPLETE, RULE_SIGNAL);
}

TEST(native_through_a_realigned_frame)
{
	SCOPED(mem_release) char *path = mem_format("%s/library.so", scratch());

	shell("gcc -O2 -fomit-frame-pointer -shared -fPIC -o library.so $SAMPLES/library.c");

	void (*realigned)(void (*)(void), int) = dlsym(dlopen(path, RTLD_NOW), "realigned");

	begin_native();
	realigned(walk_here, 100);
#ifdef ARCH_X86_64
	end_native(END_COMPLETE, RULE_DEREF);
#else
	end_native(END_COMPLETE, RULE_FRAME);
#endif
}

static NOINLINE void recurse(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		recurse(depth - 1);
	else
		walk_here();
}

TEST(native_too_deep)
{
	begin_native();
	recurse(MAX_NATIVE_FRAMES);
	end_native(END_TOO_DEEP, RULE_FRAME);
}

/* ---- The Python walk. ---- */

static FILE *start_stopped_python(pid_t *pid)
{
	const char *python = getenv("PYTHON");
	int ends[2];
	int status;

	python = python ? python : "python3";
	assert_int_equal(pipe(ends), 0);
	*pid = fork();
	if (!*pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDOUT_FILENO);
		execlp(python, python, "-Xutf8", "tests/unit/samples/stops.py", NULL);
		_exit(127);
	}
	close(ends[1]);
	assert_true(waitpid(*pid, &status, WUNTRACED) == *pid && WIFSTOPPED(status));
	return fdopen(ends[0], "r");
}

TEST(python_agrees_with_the_interpreter)
{
	SCOPED(subject_close) struct subject s;
	char line[1024];
	pid_t pid;
	FILE *said = start_stopped_python(&pid);
	SCOPED(remote_close) struct remote memory = REMOTE((u32)pid);

	subject_open(&s, pid);
	assert_int_equal(s.target->runtimes.len, 1);
	runtime_check(s.target->runtimes.items, &memory, true);
	assert_non_null(fgets(line, sizeof(line), said));
	/* It has our libc, so its thread pointer is as far from its pthread_t as ours is. */
	walk(&s,
	     (struct thread_snapshot){.thread_pointer = strtoull(line, NULL, 10) +
	                                                (u64)__builtin_thread_pointer() - pthread_self()});
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);

	assert_int_equal(s.sample.head->chain_count, 1);
	assert_int_equal(s.sample.head->chains[0].end, END_COMPLETE);
	for (const union stack_entry *entry = s.sample.python; entry < s.sample.native; entry++) {
		if (entry->python.kind == PY_PIN)
			continue;

		const struct py_code *code = code_cache_find(&s.target->codes, entry->python.value);

		assert_made(mem_format("%s %s %u\n", code->name, code->file,
		                       code_line(code, entry->python.offset)),
		            fgets(line, sizeof(line), said));
	}
	assert_string_equal(fgets(line, sizeof(line), said), "\n");
	fclose(said);
}

/* A made-up CPython 3.13 in our own memory: one frame, whose code has one string for all its parts. */
enum {
	SLOT,
	TSTATE = 0x1000,
	FRAME = 0x2000,
	CODE = 0x3000,
	NAME = 0x4000,
	FAKE_SIZE = NAME + (80 << 20)
};

struct fake {
	struct interpreter python;
	const struct py_layout *layout;
	u8 *memory;
	u64 base;
};

static void put(const struct fake *fake, s32 offset, u64 value)
{
	memcpy(fake->memory + offset, &value, sizeof(value));
}

static void fake_open(struct fake *fake, u64 name_length)
{
	fake->python =
	        (struct interpreter){.table = *py_table_find((struct py_version){3, 13, false}, false)};
	fake->memory = mmap(NULL, FAKE_SIZE, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	const struct py_layout *layout = fake->layout = &fake->python.table.walk;
	u64 base = fake->base = (u64)fake->memory;

	put(fake, SLOT, base + TSTATE);
	put(fake, TSTATE + layout->tstate_thread_id, base);
	put(fake, TSTATE + layout->tstate_frame, base + FRAME);
	put(fake, FRAME + layout->frame_code, base + CODE);
	put(fake, FRAME + layout->frame_instr, base + CODE + (u64)layout->code_bytecode);
	put(fake, CODE + layout->object_type, base);
	put(fake, CODE + layout->code_name, base + NAME);
	put(fake, CODE + layout->code_file, base + NAME);
	put(fake, CODE + layout->code_lines, base + NAME);
	put(fake, NAME + layout->object_type, base);
	put(fake, NAME + layout->str_length, name_length);
	put(fake, NAME + layout->str_state,
	    1U << layout->str_kind_shift | 1U << layout->str_compact_bit | 1U << layout->str_ascii_bit);
	memset(fake->memory + NAME + layout->str_ascii_data, 'x', 1 << 20);
}

static void fake_close(struct fake *fake)
{
	munmap(fake->memory, FAKE_SIZE);
}

static void walk_fake(struct subject *s, struct fake *fake)
{
	subject_open(s, getpid());
	vec_push(&s->target->runtimes,
	         (struct runtime){.interpreter = &fake->python,
	                          .check = RUNTIME_MATCHES,
	                          .walk = {.attached = {.kind = SLOT_GLOBAL, .address = fake->base + SLOT},
	                                   .code_type = fake->base}});
	walk(s, (struct thread_snapshot){.thread_pointer = fake->base});
	assert_int_equal(s->sample.head->chain_count, 1);
}

TEST(python_ends_a_looping_chain)
{
	/* A frame that has not started adds no entry, so only the number of steps ends that loop. */
	for (int started = 0; started <= 1; started++) {
		SCOPED(fake_close) struct fake fake;
		SCOPED(subject_close) struct subject s;

		fake_open(&fake, 3);
		put(&fake, FRAME + fake.layout->frame_previous, fake.base + FRAME);
		if (!started)
			put(&fake, FRAME + fake.layout->frame_instr, fake.base + CODE);
		walk_fake(&s, &fake);
		assert_int_equal(s.sample.head->chains[0].end, END_TOO_DEEP);
		assert_int_equal(s.sample.head->python_entries, started ? MAX_PYTHON_FRAMES : 0);
	}
}

TEST(python_reports_a_chain_that_leads_nowhere)
{
	SCOPED(fake_close) struct fake fake;
	SCOPED(subject_close) struct subject s;

	fake_open(&fake, 3);
	put(&fake, FRAME + fake.layout->frame_previous, 8);
	walk_fake(&s, &fake);
	assert_int_equal(s.sample.head->chains[0].end, END_UNREADABLE);
	assert_string_equal(code_cache_find(&s.target->codes, s.sample.python[0].python.value)->name, "xxx");
}

TEST(python_keeps_little_of_a_huge_string)
{
	static const u64 lengths[] = {60 << 20, 1ULL << 40, UINT64_MAX};

	for (size_t i = 0; i < COUNT(lengths); i++) {
		SCOPED(fake_close) struct fake fake;
		SCOPED(subject_close) struct subject s;

		fake_open(&fake, lengths[i]);
		walk_fake(&s, &fake);
		assert_int_equal(s.sample.head->python_entries, 1);

		const struct py_code *code =
		        code_cache_find(&s.target->codes, s.sample.python[0].python.value);

		assert_in_range(code->name ? strlen(code->name) : 0, i ? 0 : MAX_SENT_PART,
		                PY_MAX_TEXT_BYTES);
		assert_in_range(code->lines_size, 0, CODE_MAX_LINE_TABLE);
	}
}

TEST(python_keeps_few_copies_of_a_shared_line_table)
{
	SCOPED(fake_close) struct fake fake;
	SCOPED(subject_close) struct subject s;

	fake_open(&fake, CODE_MAX_LINE_TABLE - 1);
	/* A chain of frames, each with a code object of its own. */
	for (s32 i = 0, at = FAKE_SIZE / 2, last = FRAME; i < 50; i++, last = at, at += 512) {
		memcpy(fake.memory + at + 256, fake.memory + CODE, 256);
		put(&fake, at + 256 + fake.layout->code_first_line, 1 + (u64)i);
		put(&fake, at + fake.layout->frame_code, fake.base + (u64)at + 256);
		put(&fake, at + fake.layout->frame_instr, fake.base + (u64)at + 512);
		put(&fake, last + fake.layout->frame_previous, fake.base + (u64)at);
	}
	walk_fake(&s, &fake);
	assert_int_equal(s.sample.head->python_entries, 51);
	assert_in_range(s.target->codes.young_bytes, CODE_MAX_LINE_TABLE, 2 * CODE_MAX_GENERATION);
}

RUN_TESTS(CASE(native_through_libc), CASE(native_through_a_signal_frame),
          CASE(native_through_a_realigned_frame), CASE(native_too_deep),
          CASE(python_agrees_with_the_interpreter), CASE(python_ends_a_looping_chain),
          CASE(python_reports_a_chain_that_leads_nowhere), CASE(python_keeps_little_of_a_huge_string),
          CASE(python_keeps_few_copies_of_a_shared_line_table))
