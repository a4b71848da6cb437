/*
 * The parsers of a live process's objects. The input picks an interpreter and a reading, a byte for each, and
 * then lists lies about its memory (hostile_memory.h). Whatever they are, the reading must end soon, and harm
 * nothing. Without any, it must find all that objects_program.py has planted.
 */
#include "fuzz.h"

#include <err.h>
#include <glob.h>
#include <libgen.h>

#include "base/text.h"
#include "hostile_memory.h"
#include "object_readings.h"

#define HEAD 2
#define MAX_INTERPRETERS 16

struct interpreter_case {
	struct subject subject;
	thread_state_vec threads;
	struct site_census censuses[READINGS];
};

static struct modules modules;
static counter_vec counters;
static struct interpreter_case cases[MAX_INTERPRETERS];
static size_t case_count;

static struct interpreter_case *current;
static const struct object_reading *reading; /* NULL to find the threads. */
static byte_vec found;

int LLVMFuzzerInitialize(int *argc, char ***argv);
size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned seed);

/* Nothing that one input teaches is left for the next. */
static void read_afresh(void)
{
	struct target *target = current->subject.target;
	struct runtime *runtime = target->runtimes.items;
	struct runtime untaught = *runtime;
	struct object_reader reader = {.threads = &current->threads, .found = {found.items, 0, found.cap}};
	SCOPED(profile_free) struct profile profile;
	SCOPED(resolver_free) struct resolver resolver;

	profile_init(&profile);
	resolver_init(&resolver, &profile, &modules);
	suspended_init(&reader.suspended, &resolver);
	suspended_open(&reader.suspended, target, runtime);
	if (reading)
		reading->run(&reader);
	else
		object_reader_find_threads(&reader, &current->threads);
	vec_push(&reader.found, '\0');
	found = reader.found;
	suspended_close(&reader.suspended);
	suspended_free(&reader.suspended);
	code_cache_free(&target->codes);
	code_cache_init(&target->codes);
	*runtime = untaught;
	runtime->interpreter->arenas = 0;
}

/* Each line that the program printed is the name of a reading, a space, and text that this must find. */
static void check_planted(const char *directory)
{
	SCOPED(mem_release) char *lines = mem_string(current->subject.planted);
	SCOPED(mem_release) char *prefix = mem_format("%s ", reading->name);

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		if (text_starts_with(line, prefix) && !strstr((char *)found.items, line + strlen(prefix)))
			errx(1, "%s: \"%s\" is missing from:\n%s", directory, line, (char *)found.items);
}

static void add_case(char *directory)
{
	SCOPED(mem_release) char *python = mem_format("%s/python", directory);
	SCOPED(mem_release) char *real_python = realpath(python, NULL);
	/* Python finds its library from its real path. A short, fixed one for the rest keeps the heap the
	 * same. */
	char *command[] = {"/usr/bin/env",       "-C", directory, real_python, "-BsWignore",
	                   "objects_program.py", NULL};

	if (!real_python)
		err(1, "%s", python);
	current = &cases[case_count++];
	subject_take(&current->subject, &modules, command);
	reading = NULL;
	hostile_memory_serve(&current->subject, &(struct site_census){0}, NULL, 0, read_afresh);
	for (size_t i = 0; i < READINGS; i++) {
		reading = &object_readings[i];
		hostile_memory_serve(&current->subject, &current->censuses[i], NULL, 0, read_afresh);
		check_planted(directory);
	}
}

/* seeds.py has made a directory for each interpreter. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	SCOPED(mem_release) char *self = mem_string(**argv);
	SCOPED(mem_release) char *pattern = mem_format("%s/seeds/subjects/*", dirname(self));
	SCOPED(globfree) glob_t directories = {0};

	(void)argc;
	if (glob(pattern, 0, NULL, &directories) || directories.gl_pathc > MAX_INTERPRETERS)
		errx(1, "%s: too few or too many; run 'make fuzz-objects'", pattern);
	modules_init(&modules, (struct module_options){0}, &counters);
	for (size_t i = 0; i < directories.gl_pathc; i++)
		add_case(directories.gl_pathv[i]);
	return 0;
}

static size_t count_lies(size_t size)
{
	return size < HEAD ? 0 : MIN((size - HEAD) / sizeof(struct lie), MAX_LIES);
}

/* Half of the time it adds a new lie, or replaces one. Changed bytes alone would seldom do that. */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned seed)
{
	size_t count = count_lies(size);
	size_t place = MIN((size_t)rand_r(&seed) % (2 * count + 1), count);
	size_t end = HEAD + (place + 1) * sizeof(struct lie);

	if (rand_r(&seed) % 2 || size < HEAD || place == MAX_LIES || end > max_size)
		return LLVMFuzzerMutate(data, size, MIN(max_size, HEAD + MAX_LIES * sizeof(struct lie)));
	for (size_t i = end - sizeof(struct lie); i < end; i++)
		data[i] = (u8)rand_r(&seed);
	return MAX(size, end);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct lie lies[MAX_LIES];
	size_t count = count_lies(size);

	if (size < HEAD)
		return 0;
	memcpy(lies, data + HEAD, count * sizeof(*lies));
	current = &cases[data[0] % case_count];
	reading = &object_readings[data[1] % READINGS];
	hostile_memory_serve(&current->subject, &current->censuses[data[1] % READINGS], lies, count,
	                     read_afresh);
	return 0;
}
