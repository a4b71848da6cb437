#include "python/detect.h"

#include <ctype.h>
#include <stdio.h>

#include "binary/instruction.h"
#include "naming/getter.h"

#define MAX_PROLOGUE 512
#define MAX_PUBLISHED 4096
#define MAX_RODATA (16U << 20)

struct detection {
	const struct image *image;
	struct symtab dynamic;
	struct symtab full;
	relocation_vec relocations;
	u8 published[MAX_PUBLISHED];
	size_t published_size;
	u64 hex_version;
};

static void detection_free(struct detection *d)
{
	symtab_free(&d->dynamic);
	symtab_free(&d->full);
	vec_free(&d->relocations);
}

static bool defines(struct detection *d, const char *name)
{
	return symtab_defines(&d->dynamic, name) || symtab_defines(&d->full, name);
}

static u64 address_of(struct detection *d, const char *name)
{
	Elf64_Sym symbol = symtab_find(&d->dynamic, name);

	return symbol.st_shndx != SHN_UNDEF ? symbol.st_value : symtab_find(&d->full, name).st_value;
}

/* The bytes before a function's first unconditional jump. In the eval function, an opcode may follow that. */
static u32 prologue_size(const struct image *image, u64 function)
{
	struct decoder decoder;
	struct instruction step;
	u64 at = function;

	decoder_open(&decoder, image);
	while (at < function + MAX_PROLOGUE && decoder_read(&decoder, at, &step) && step.kind != DO_JUMP &&
	       step.kind != DO_RETURN)
		at = step.next;
	decoder_close(&decoder);
	return (u32)(at - function);
}

static struct expression trace(struct detection *d, const char *function)
{
	if (!d->relocations.len)
		relocations_load(&d->relocations, d->image, 0, UINT64_MAX);
	return getter_trace(&(struct getter_source){d->image, &d->dynamic, &d->relocations},
	                    address_of(d, function));
}

/* Where key 0 lives shows both which libc this is and where its private table starts. */
static void detect_pthread_keys(struct python_file *file, struct detection *d)
{
	const u64 glibc_first_block = 32ULL * 16;
	struct expression value = trace(d, "pthread_getspecific");
	s32 offset = (s32)value.offsets[0];

	if (value.origin == ORIGIN_THREAD && value.loads == 1)
		file->pthread_keys = (struct tstate_slot){
		        .kind = SLOT_GLIBC_KEY, .offset = (s32)(value.offsets[0] - 8 + glibc_first_block)};
	else if (value.origin == ORIGIN_THREAD && value.loads == 2)
		file->pthread_keys = (struct tstate_slot){
		        .kind = value.offsets[1] ? SLOT_GLIBC_KEY : SLOT_MUSL_KEY, .offset = offset};
}

/* Before 3.11 nothing states the version, but each release exports something new. */
static struct py_version version_by_exports(struct detection *d)
{
	static const struct {
		const char *symbol;
		struct py_version version;
	} firsts[] = {
	        {"PyIter_Send", {3, 10, false}},    {"PyCMethod_New", {3, 9, false}},
	        {"PyConfig_Clear", {3, 8, false}},  {"PyContext_New", {3, 7, false}},
	        {"PyAsyncGen_Type", {3, 6, false}}, {"PyCoro_Type", {3, 5, false}},
	        {"PyMem_RawMalloc", {3, 4, false}}, {"PyUnicode_New", {3, 3, false}},
	        {"PyType_FromSpec", {3, 2, false}}, {"PyModule_Create2", {3, 1, false}},
	        {"PyCapsule_New", {2, 7, false}},   {"PyString_Type", {2, 6, false}},
	};

	for (size_t i = 0; i < COUNT(firsts); i++)
		if (defines(d, firsts[i].symbol))
			return firsts[i].version;
	return (struct py_version){0};
}

static struct py_version detect_version(struct detection *d, u64 runtime)
{
	const Elf64_Shdr *section = image_section(d->image, ".PyRuntime");
	u64 stated = address_of(d, "Py_Version");
	u64 free_threaded = 0;

	d->published_size =
	        runtime ? image_read_at(d->image, runtime, d->published, sizeof(d->published)) : 0;
	if (d->published_size >= 24 && memcmp(d->published, "xdebugpy", 8) == 0) {
		memcpy(&d->hex_version, d->published + 8, 8);
		memcpy(&free_threaded, d->published + 16, 8);
	} else {
		d->published_size = 0;
		if (stated)
			image_read_at(d->image, stated, &d->hex_version, 4);
	}
	if (d->hex_version)
		return (struct py_version){(u8)(d->hex_version >> 24), (u8)(d->hex_version >> 16),
		                           free_threaded};

	struct py_version version = version_by_exports(d);

	return version.major || !section ? version : py_table_guess(section->sh_size);
}

/* Given major and minor, "X.Y.Z" is safe to search for. It may be the tail of a longer string. */
static int search_patch_level(const struct detection *d, struct py_version version)
{
	const Elf64_Shdr *section = image_section(d->image, ".rodata");
	SCOPED(bytes_release) byte_vec text = {0};
	char prefix[16];
	size_t length = (size_t)snprintf(prefix, sizeof(prefix), "%u.%u.", version.major, version.minor);

	if (!section || section->sh_size > MAX_RODATA || !image_read_section(d->image, section, &text))
		return -1;
	for (const u8 *at = text.items;
	     (at = memmem(at, (size_t)(text.items + text.len - at), prefix, length)); at++) {
		char *end;
		unsigned long patch = strtoul((const char *)at + length, &end, 10);

		if (isdigit(at[length]) && patch < 256 && (!*end || *end == '+') && at > text.items &&
		    !isdigit(at[-1]) && at[-1] != '.')
			return (int)patch;
	}
	return -1;
}

static void make_label(struct interpreter *python, const struct detection *d, bool forced, bool debug)
{
	struct py_version v = python->version;
	int patch = forced           ? -1
	            : d->hex_version ? (int)(d->hex_version >> 8 & 0xff)
	                             : search_patch_level(d, v);
	char level[16] = "";

	if (patch >= 0)
		snprintf(level, sizeof(level), ".%d", patch);
	if (v.major)
		snprintf(python->title, sizeof(python->title), "%u.%u%s%s%s", v.major, v.minor, level,
		         v.free_threaded ? "t" : "", debug ? " debug" : "");
	else
		snprintf(python->title, sizeof(python->title), "unknown");
}

static struct tstate_slot tls_slot(struct expression e)
{
	static const enum slot_kind kinds[] = {
	        [ORIGIN_THREAD] = SLOT_TLS_FIXED,
	        [ORIGIN_TLS_INITIAL] = SLOT_TLS_INITIAL,
	        [ORIGIN_TLS_MODULE] = SLOT_TLS_MODULE,
	        [ORIGIN_TLS_DESCRIPTOR] = SLOT_TLS_DESCRIPTOR,
	};

	if (e.loads != 1 || e.offsets[1])
		return (struct tstate_slot){0};
	return (struct tstate_slot){.address = e.slot, .offset = (s32)e.offsets[0], .kind = kinds[e.origin]};
}

static u64 global_address(struct expression e)
{
	return e.origin == ORIGIN_CONSTANT && e.loads == 1 && !e.offsets[1] ? e.offsets[0] : 0;
}

static void locate_thread_states(struct interpreter *python, struct detection *d, u64 runtime)
{
	struct py_table *table = &python->table;
	struct expression own = trace(d, "PyGILState_GetThisThreadState");

	python->attached = tls_slot(trace(d, "_PyThreadState_GetCurrent"));
	if (table->runtime_interpreters < 0) {
		python->interpreters = global_address(trace(d, "PyInterpreterState_Head"));
		/* In 2.7 the key indexes a list of Python's own, not libc's table. */
		python->key = table->major == 3 ? global_address(own) : 0;
	} else if (table->runtime_key < 0) {
		python->own = tls_slot(own);
	} else if (global_address(own) - runtime < (u64)table->runtime_size) {
		/* The code knows best: what precedes the key in _PyRuntime differs between C libraries. */
		s32 shift = (s32)(global_address(own) - runtime) - table->runtime_key;

		table->runtime_key += shift;
		table->runtime_current += table->runtime_current >= 0 ? shift : 0;
	}
}

static void choose_table(struct interpreter *python, struct detection *d, bool debug, bool forced)
{
	struct py_version v = python->version;
	const struct py_table *table =
	        debug && py_table_find(v, true) ? py_table_find(v, true) : py_table_find(v, false);
	SCOPED(mem_release) char *supported = py_versions_supported();

	python->too_old = !table && v.major && (v.major < 3 || (v.major == 3 && v.minor < 4));
	if (!v.major)
		python->problem = mem_string("its version cannot be told; name it with --python-version");
	else if (!table)
		python->problem = mem_format("Python %s is not supported (only %s are); %s", python->title,
		                             supported, python->too_old ? "upgrade it" : "upgrade pyebpf");
	if (!table)
		return;
	python->table = *table;
	if (table->published_size >= 0 && (d->published_size || !forced) &&
	    !py_table_adopt_published(&python->table, d->published, d->published_size))
		python->problem =
		        mem_string("the offsets that it publishes are not plausible; upgrade pyebpf");
}

/* Only 3.12 keeps it outside its interpreters. */
static u64 find_code_counter(const struct py_table *table, const struct image *image)
{
	SCOPED(symtab_free) struct symtab full = {0};

	if (!table->walk.has.code_versions || table->published_size >= 0)
		return 0;
	symtab_open(&full, image, SHT_SYMTAB, WINDOW_PASS);
	return symtab_find(&full, "_Py_next_func_version").st_value;
}

static void detect_interpreter(struct python_file *file, struct detection *d, struct py_version forced)
{
	struct interpreter *python = file->interpreter = NEW(struct interpreter);
	bool debug = defines(d, "_Py_NegativeRefcount");
	u64 runtime = file->variables[PY_RUNTIME];

	python->version = detect_version(d, runtime);
	if (forced.major && (forced.major != python->version.major || forced.minor != python->version.minor ||
	                     forced.free_threaded)) {
		forced.free_threaded |= python->version.free_threaded;
		python->version = forced;
	} else {
		forced.major = 0;
	}
	make_label(python, d, forced.major, debug);
	python->gc_collect = address_of(d, "PyGC_Collect");
	python->add_traceback = address_of(d, "PyTraceBack_Here");
	vec_for(segment, &d->image->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    segment->p_filesz > python->data_size) {
			python->data_start = segment->p_vaddr;
			python->data_size = segment->p_filesz;
			python->bss_size = segment->p_memsz - MIN(segment->p_memsz, segment->p_filesz);
		}
	}
	choose_table(python, d, debug, forced.major);
	python->code_counter = find_code_counter(&python->table, d->image);
	python->eval = address_of(d, "_PyEval_EvalFrameDefault");
	if (python->eval && !python->problem && python->table.walk.has.frame_in_cframe)
		python->eval_prologue = prologue_size(d->image, python->eval);
	if (!python->problem && python->table.runtime_interpreters >= 0 && !runtime)
		python->problem =
		        mem_format("it has no _PyRuntime, so it is not Python %s; check --python-version",
		                   python->title);
	if (!python->problem)
		locate_thread_states(python, d, runtime);
}

static void detect_asyncio(struct python_file *file, const struct image *image)
{
	const Elf64_Shdr *section = image_section(image, ".AsyncioDebug");
	struct asyncio_offsets offsets;

	if (section && section->sh_size >= sizeof(offsets) &&
	    image_read_at(image, section->sh_addr, &offsets, sizeof(offsets)) == sizeof(offsets))
		file->asyncio = mem_copy(&offsets, sizeof(offsets));
}

/* A program may link Python in and export none of it. */
static bool needs_full_table(const struct image *image)
{
	return image->is_executable || image_section(image, ".PyRuntime");
}

/* A large .symtab takes long to search by name, and few programs have Python in theirs. */
static void open_full_table(struct detection *d)
{
	symtab_open(&d->full, d->image, SHT_SYMTAB, WINDOW_PASS);
	if (image_section(d->image, ".PyRuntime") || d->full.names.size <= WINDOW_PASS ||
	    file_window_contains(&d->full.names, "PyCode_Type"))
		return;
	symtab_free(&d->full);
	d->full = (struct symtab){0};
}

u64 python_file_cost(const struct image *image)
{
	return symtab_size(image, SHT_DYNSYM) +
	       (needs_full_table(image) ? symtab_size(image, SHT_SYMTAB) : 0);
}

void python_file_detect(struct python_file *file, const struct image *image, struct py_version forced)
{
	static const char *const variables[PY_VARIABLE_COUNT] = {"_PyRuntime",  "_PyThreadState_Current",
	                                                         "PyCode_Type", "PyCoro_Type",
	                                                         "PyGen_Type",  "PyLong_Type"};
	SCOPED(detection_free) struct detection d = {.image = image};
	const Elf64_Shdr *runtime = image_section(image, ".PyRuntime");

	*file = (struct python_file){0};
	symtab_open(&d.dynamic, image, SHT_DYNSYM, WINDOW_LOOKUP);
	if (needs_full_table(image) && !symtab_defines(&d.dynamic, "PyGILState_GetThisThreadState"))
		open_full_table(&d);
	detect_asyncio(file, image);
	if (defines(&d, "pthread_getspecific"))
		detect_pthread_keys(file, &d);
	file->is_libc = symtab_defines(&d.dynamic, "pthread_getspecific") ||
	                symtab_defines(&d.dynamic, "__libc_start_main") ||
	                symtab_defines(&d.dynamic, "__tls_get_addr");
	if (symtab_defines(&d.dynamic, "pypy_main_startup"))
		file->other_python = "PyPy";
	for (size_t i = 0; i < PY_VARIABLE_COUNT; i++)
		file->variables[i] = address_of(&d, variables[i]);
	if (runtime && !file->variables[PY_RUNTIME])
		file->variables[PY_RUNTIME] = runtime->sh_addr;
	if (runtime || (file->variables[PY_CODE_TYPE] && defines(&d, "PyEval_EvalCode")))
		detect_interpreter(file, &d, forced);
}

void python_file_free(struct python_file *file)
{
	if (file->interpreter)
		free(file->interpreter->problem);
	free(file->interpreter);
	free(file->asyncio);
	*file = (struct python_file){0};
}
