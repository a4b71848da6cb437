/* Each traced expression is worked out against the loaded library, and must give what the function does. */
#include "support.h"

#include <dlfcn.h>
#include <link.h>

#include "bpf/arch.h"
#include "naming/getter.h"

#ifdef ARCH_X86_64
#define TRADITIONAL "-mtls-dialect=gnu"
#define DESCRIPTORS "-mtls-dialect=gnu2"
#else
#define TRADITIONAL "-mtls-dialect=trad"
#define DESCRIPTORS "-mtls-dialect=desc"
#endif

extern void *__tls_get_addr(void *pair);

static int planted;

static struct expression trace(const char *file, const char *function)
{
	SCOPED(image_close) struct image image;
	SCOPED(symtab_free) struct symtab dynamic;
	relocation_vec relocations = {0};

	open_image(&image, file);
	symtab_open(&dynamic, &image, SHT_DYNSYM, WINDOW_LOOKUP);
	relocations_load(&relocations, &image, 0, UINT64_MAX);

	struct expression result = getter_trace(&(struct getter_source){&image, &dynamic, &relocations},
	                                        symtab_find(&dynamic, function).st_value);

	vec_free(&relocations);
	return result;
}

/* The address that its one load reads. */
static u64 locate(struct expression e, u64 bias)
{
	u64 thread = (u64)__builtin_thread_pointer();
	u64 *slot = (u64 *)(bias + e.slot);

	assert_int_equal(e.loads, 1);
	assert_int_equal(e.offsets[1], 0);
	if (e.origin == ORIGIN_CONSTANT)
		return bias + e.offsets[0];
	if (e.origin == ORIGIN_TLS_MODULE)
		return (u64)__tls_get_addr(slot) + e.offsets[0];
	if (e.origin == ORIGIN_TLS_INITIAL)
		return thread + slot[0] + e.offsets[0];
	/* A descriptor's argument is an offset into static TLS, or else points at a pair. */
	if (slot[1] + (1 << 24) < 1 << 25)
		return thread + slot[1] + e.offsets[0];
	return (u64)__tls_get_addr((void *)slot[1]) + e.offsets[0];
}

static void check_library(const char *flags, enum origin origin)
{
	static int serial;
	SCOPED(mem_release) char *path = mem_format("%s/getters%d.so", scratch(), serial++);
	struct link_map *map;

	shell("gcc -O2 -shared -fPIC -s %s -o %s $SAMPLES/getters.c", flags, path);

	void *library = dlopen(path, RTLD_NOW);

	assert_non_null(library);
	dlinfo(library, RTLD_DI_LINKMAP, &map);
	((void (*)(void *))dlsym(library, "set_values"))(&planted);
	assert_int_equal(trace(path, "thread_value").origin, origin);
	assert_ptr_equal(*(void **)locate(trace(path, "thread_value"), map->l_addr), &planted);
	assert_ptr_equal(*(void **)locate(trace(path, "global_value"), map->l_addr), &planted);
	assert_int_equal(*(u32 *)locate(trace(path, "keyed_value"), map->l_addr), 77);
}

TEST(general_dynamic)
{
	check_library(TRADITIONAL " -DLINKAGE=", ORIGIN_TLS_MODULE);
	check_library(TRADITIONAL " -DLINKAGE= -fno-plt", ORIGIN_TLS_MODULE);
}

TEST(local_dynamic)
{
	check_library(TRADITIONAL " -DLINKAGE=static", ORIGIN_TLS_MODULE);
	check_library(TRADITIONAL " -O0", ORIGIN_TLS_MODULE);
}

TEST(initial_exec)
{
	check_library("-ftls-model=initial-exec", ORIGIN_TLS_INITIAL);
	check_library("-ftls-model=initial-exec -O0", ORIGIN_TLS_INITIAL);
}

TEST(descriptors)
{
	check_library(DESCRIPTORS, ORIGIN_TLS_DESCRIPTOR);
	check_library(DESCRIPTORS " -DLINKAGE=", ORIGIN_TLS_DESCRIPTOR);
	check_library(DESCRIPTORS " -O0", ORIGIN_TLS_DESCRIPTOR);
}

TEST(local_exec)
{
	shell("gcc -O2 -rdynamic -nostartfiles -Wl,-e,spin -o program $SAMPLES/getters.c");

	struct expression e = trace("program", "thread_value");

	assert_int_equal(e.origin, ORIGIN_THREAD);
	assert_int_equal(e.loads, 1);
	/* The 40-byte block lies just below the thread pointer, or 16 bytes above it. */
#ifdef ARCH_X86_64
	assert_int_equal(e.offsets[0], -40 + 24);
#else
	assert_int_equal(e.offsets[0], 16 + 24);
#endif
}

TEST(other_functions_give_nothing)
{
	shell("gcc -O2 -shared -fPIC -o other.so $SAMPLES/getters.c");
	assert_int_equal(trace("other.so", "computed_value").origin, ORIGIN_UNKNOWN);
	assert_int_equal(trace("other.so", "spin").origin, ORIGIN_UNKNOWN);
}

RUN_TESTS(CASE(general_dynamic), CASE(local_dynamic), CASE(initial_exec), CASE(descriptors), CASE(local_exec),
          CASE(other_functions_give_nothing))
