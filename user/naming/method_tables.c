#include "naming/method_tables.h"

#include "base/text.h"
#include "binary/symtab.h"
#include "naming/static_data.h"

#define METHOD_WORDS 4
#define GETSET_WORDS 5
#define MAX_SLOT_ID 127
#define MAX_OBJECT_SIZE (1U << 20)
/* Tables may overlap, so a small file could otherwise ask for its size squared. */
#define MAX_ENTRIES_READ 400000

/*
 * The shape of a struct has a letter for each word: s a name, f a function, p any pointer, n a small number,
 * 0 zero and ? anything. All but a name may also be zero, unless the letter is a capital.
 */
#define TYPE_SHAPE "snnf?fppfpppfffffp?pfff?ffpppp?ff?ffffff"
#define TYPE_WORDS 48 /* With tp_vectorcall, which older versions lack. */

enum {
	TYPE_METHODS = 26,
	TYPE_GETSET = 28,
	SLOT_METHODS = 64,
	SLOT_GETSET = 73,
	SLOT_FINALIZE = 80,
	/* From 3.15. */
	SLOT_MORE_SLOTS = 92,
	SLOT_MORE_TYPE_SLOTS = 93,
	SLOT_TYPE_NAME = 95,
	SLOT_MODULE_NAME = 100,
	SLOT_MODULE_METHODS = 103,
};

/* The first word of a PySlot holds a 16-bit id and then these flags. That of a PyType_Slot is only the id. */
#define SLOT_FLAGS 0x70000ULL
#define MAX_SLOT_NESTING 5

/* The word of a type that holds a slot, or else points at the struct that does. */
enum slot_group {
	IN_TYPE,
	IN_ASYNC = 7,
	IN_NUMBER = 9,
	IN_SEQUENCE = 10,
	IN_MAPPING = 11,
};

/*
 * `id` is as in typeslots.h. 3.15 gives new ids to those that clashed with a module's, and accepts the old
 * ones. A slot that serves several methods goes by the name that Cython gives it.
 */
static const struct slot {
	u8 id;
	u8 group;
	u8 word;
	const char *name;
} slots[] = {
        {52, IN_TYPE, 3, "__dealloc__"},
        {66, IN_TYPE, 8, "__repr__"},
        {59, IN_TYPE, 12, "__hash__"},
        {50, IN_TYPE, 13, "__call__"},
        {70, IN_TYPE, 14, "__str__"},
        {58, IN_TYPE, 15, "__getattribute__"},
        {69, IN_TYPE, 16, "__setattr__"},
        {67, IN_TYPE, 22, "__richcmp__"},
        {62, IN_TYPE, 24, "__iter__"},
        {63, IN_TYPE, 25, "__next__"},
        {54, IN_TYPE, 31, "__get__"},
        {55, IN_TYPE, 32, "__set__"},
        {60, IN_TYPE, 34, "__init__"},
        {65, IN_TYPE, 36, "__new__"},
        {80, IN_TYPE, 46, "__del__"},
        {71, IN_TYPE, 20, NULL},
        {51, IN_TYPE, 21, NULL},
        {47, IN_TYPE, 35, NULL},
        {74, IN_TYPE, 37, NULL},
        {77, IN_ASYNC, 0, "__await__"},
        {78, IN_ASYNC, 1, "__aiter__"},
        {79, IN_ASYNC, 2, "__anext__"},
        {4, IN_MAPPING, 0, "__len__"},
        {5, IN_MAPPING, 1, "__getitem__"},
        {3, IN_MAPPING, 2, "__setitem__"},
        {91, IN_MAPPING, 0, "__len__"},
        {90, IN_MAPPING, 2, "__setitem__"},
        {45, IN_SEQUENCE, 0, "__len__"},
        {40, IN_SEQUENCE, 1, "__add__"},
        {46, IN_SEQUENCE, 2, "__mul__"},
        {44, IN_SEQUENCE, 3, "__getitem__"},
        {39, IN_SEQUENCE, 5, "__setitem__"},
        {41, IN_SEQUENCE, 7, "__contains__"},
        {42, IN_SEQUENCE, 8, "__iadd__"},
        {43, IN_SEQUENCE, 9, "__imul__"},
        {7, IN_NUMBER, 0, "__add__"},
        {36, IN_NUMBER, 1, "__sub__"},
        {29, IN_NUMBER, 2, "__mul__"},
        {34, IN_NUMBER, 3, "__mod__"},
        {10, IN_NUMBER, 4, "__divmod__"},
        {33, IN_NUMBER, 5, "__pow__"},
        {30, IN_NUMBER, 6, "__neg__"},
        {32, IN_NUMBER, 7, "__pos__"},
        {6, IN_NUMBER, 8, "__abs__"},
        {9, IN_NUMBER, 9, "__bool__"},
        {27, IN_NUMBER, 10, "__invert__"},
        {28, IN_NUMBER, 11, "__lshift__"},
        {35, IN_NUMBER, 12, "__rshift__"},
        {8, IN_NUMBER, 13, "__and__"},
        {38, IN_NUMBER, 14, "__xor__"},
        {31, IN_NUMBER, 15, "__or__"},
        {26, IN_NUMBER, 16, "__int__"},
        {11, IN_NUMBER, 18, "__float__"},
        {14, IN_NUMBER, 19, "__iadd__"},
        {23, IN_NUMBER, 20, "__isub__"},
        {18, IN_NUMBER, 21, "__imul__"},
        {21, IN_NUMBER, 22, "__imod__"},
        {20, IN_NUMBER, 23, "__ipow__"},
        {17, IN_NUMBER, 24, "__ilshift__"},
        {22, IN_NUMBER, 25, "__irshift__"},
        {15, IN_NUMBER, 26, "__iand__"},
        {25, IN_NUMBER, 27, "__ixor__"},
        {19, IN_NUMBER, 28, "__ior__"},
        {12, IN_NUMBER, 29, "__floordiv__"},
        {37, IN_NUMBER, 30, "__truediv__"},
        {16, IN_NUMBER, 31, "__ifloordiv__"},
        {24, IN_NUMBER, 32, "__itruediv__"},
        {13, IN_NUMBER, 33, "__index__"},
        {75, IN_NUMBER, 34, "__matmul__"},
        {76, IN_NUMBER, 35, "__imatmul__"},
};

/* Python 2 has nb_divide here, and more that was dropped, so its later numeric slots go without names. */
#define NUMBER_WORDS_OF_2 3

struct reader {
	const struct image *image;
	struct builtins *builtins;
	struct static_data data;
	u32 entries_read;
	bool is_python2;
};

typedef char name_buffer[BUILTIN_MAX_NAME];

static bool is_code(const struct reader *r, u64 address)
{
	const Elf64_Phdr *segment = address > sizeof(Elf64_Ehdr) ? image_segment_at(r->image, address) : NULL;

	return segment && segment->p_flags & PF_X;
}

static bool fits(const struct reader *r, u64 word, char letter)
{
	switch (letter) {
	case 's':
		return word > sizeof(Elf64_Ehdr) && image_segment_at(r->image, word);
	case 'F':
		return is_code(r, word) || word == STATIC_DATA_IMPORTED;
	case 'P':
		return static_data_at(&r->data, word, 1);
	case 'f': /* A program at a fixed address points at its own stubs for other files' functions. */
	case 'p':
		return !word || word > sizeof(Elf64_Ehdr);
	case 'n':
		return word <= MAX_OBJECT_SIZE;
	default:
		return letter == '?' || !word;
	}
}

/* The words at the address, if they have the shape and the first points at a name. Otherwise NULL. */
static const u64 *match(struct reader *r, u64 address, const char *shape, name_buffer name)
{
	const u64 *words = static_data_at(&r->data, address, strlen(shape));

	for (size_t i = 0; words && shape[i]; i++)
		if (!fits(r, words[i], shape[i]))
			return NULL;
	if (!words || r->entries_read++ > MAX_ENTRIES_READ)
		return NULL;
	return memchr(name, 0, image_read_at(r->image, words[0], name, BUILTIN_MAX_NAME)) &&
	                       builtins_is_name(name)
	               ? words
	               : NULL;
}

static void add(struct reader *r, u64 function, const char *owner, const char *name)
{
	if (is_code(r, function))
		builtins_add(r->builtins, function, owner, name);
}

static bool read_method(struct reader *r, u64 address, const char *owner)
{
	const u64 *words = static_data_at(&r->data, address, METHOD_WORDS);
	name_buffer name;

	/* Within a table, the rest of the shape is proof enough. */
	if (!words || (!*owner && (words[2] >> 32 || !builtins_are_flags((u32)words[2]))) ||
	    !match(r, address, "sFnp", name))
		return false;
	add(r, words[1], owner, name);
	return true;
}

static void read_methods(struct reader *r, u64 address, const char *owner)
{
	while (read_method(r, address, owner))
		address += sizeof(u64[METHOD_WORDS]);
}

static void read_getsets(struct reader *r, u64 address, const char *owner)
{
	name_buffer name;

	for (const u64 *words; (words = match(r, address, "sffp?", name));
	     address += sizeof(u64[GETSET_WORDS])) {
		add(r, words[1], owner, name);
		add(r, words[2], owner, name);
	}
}

static bool has_only_functions(const struct reader *r, const u64 *type)
{
	for (const struct slot *slot = slots; slot < slots + COUNT(slots); slot++) {
		u64 word = slot->group == IN_TYPE && slot->id != SLOT_FINALIZE ? type[slot->word] : 0;

		if (static_data_at(&r->data, word, 1))
			return false;
	}
	return true;
}

static void read_type(struct reader *r, u64 address)
{
	/* ob_size comes before the name. tp_mro, tp_cache and tp_subclasses are empty until the type is
	 * readied. */
	const u64 *type = static_data_at(&r->data, address - 8, TYPE_WORDS - 2);
	name_buffer name;

	if (!type || *type++ || type[40] || type[41] || type[42] || type[18] >> 32 ||
	    !(type[1] || type[18]) || !match(r, address, TYPE_SHAPE, name) || !has_only_functions(r, type))
		return;
	for (const struct slot *slot = slots; slot < slots + COUNT(slots); slot++) {
		u64 table = slot->group == IN_TYPE ? address : type[slot->group];
		const u64 *function = static_data_at(&r->data, table + 8ULL * slot->word, 1);
		bool has_moved = (slot->group == IN_NUMBER && slot->word >= NUMBER_WORDS_OF_2) ||
		                 slot->group == IN_ASYNC || slot->id == SLOT_FINALIZE;

		if (table && function && !(r->is_python2 && has_moved))
			add(r, *function, name, slot->name);
	}
	read_methods(r, type[TYPE_METHODS], name);
	read_getsets(r, type[TYPE_GETSET], name);
}

/* The id of the slot at the address: 0 at the end of an array, and -1 if no slot is there. */
static int slot_at(const struct reader *r, u64 address, u64 *value)
{
	const u64 *pair = static_data_at(&r->data, address, 2);
	u64 id = pair ? pair[0] & ~SLOT_FLAGS : 0;

	/* The slots after the type's name include sizes and flags, which may be any number. */
	if (!pair || id > MAX_SLOT_ID || (id < SLOT_TYPE_NAME && !fits(r, pair[1], 'p')))
		return -1;
	*value = pair[1];
	return (int)id;
}

/* Whether the address holds slots, up to an id of 0. */
static bool are_slots(const struct reader *r, u64 address)
{
	for (u64 i = 0, value; i <= MAX_SLOT_ID; i++) {
		int id = slot_at(r, address + 16 * i, &value);

		if (id <= 0)
			return !id && i;
	}
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_SLOT_NESTING bounds it. */
static void read_slots(struct reader *r, u64 address, const char *owner, bool is_type, int depth)
{
	u64 value = 0;

	if (depth > MAX_SLOT_NESTING || !are_slots(r, address))
		return;
	for (int id; (id = slot_at(r, address, &value)) > 0 && r->entries_read++ <= MAX_ENTRIES_READ;
	     address += 16) {
		if (id == SLOT_MORE_SLOTS || id == SLOT_MORE_TYPE_SLOTS)
			read_slots(r, value, owner, is_type, depth + 1);
		if (id == (is_type ? SLOT_METHODS : SLOT_MODULE_METHODS))
			read_methods(r, value, owner);
		if (is_type && id == SLOT_GETSET)
			read_getsets(r, value, owner);
		for (const struct slot *slot = slots; is_type && slot < slots + COUNT(slots); slot++)
			if (slot->id == id)
				add(r, value, owner, slot->name);
	}
}

static void read_spec(struct reader *r, u64 address)
{
	const u64 *spec = static_data_at(&r->data, address, 4);
	name_buffer name;

	if (spec && !(spec[2] >> 32) && are_slots(r, spec[3]) && match(r, address, "s??P", name))
		read_slots(r, spec[3], name, true, 0);
}

/* From 3.15 an array of slots can define a type or a module by itself. The name may be in any of its slots.
 */
static void read_named_slots(struct reader *r, u64 address)
{
	u64 first = address - 8, value;
	int id = slot_at(r, first, &value);
	name_buffer name;

	if ((id != SLOT_TYPE_NAME && id != SLOT_MODULE_NAME) || !match(r, address, "s", name))
		return;
	/* A lone PyMethodDef ends in its flags and its doc string, which look like a slot. */
	for (int i = 0; i < MAX_SLOT_ID && slot_at(r, first - 16, &value) > 0 &&
	                !match(r, first - 32, "sFnp", (name_buffer){0});
	     i++)
		first -= 16;
	read_slots(r, first, name, id == SLOT_TYPE_NAME, 0);
}

static void read_module(struct reader *r, u64 address)
{
	/* m_init, m_index and m_copy come before the name, and are empty until the module is imported. */
	const u64 *base = static_data_at(&r->data, address - 24, 7);
	name_buffer name;

	if (base && !(base[0] | base[1] | base[2]) && base[5] + 1 <= MAX_OBJECT_SIZE &&
	    match(r, address, "sp?P", name))
		read_methods(r, base[6], name);
}

static bool uses_any(const struct image *image, const char *const *patterns)
{
	SCOPED(symtab_free) struct symtab dynamic;

	symtab_open(&dynamic, image, SHT_DYNSYM, WINDOW_LOOKUP);
	return symtab_imports_any(&dynamic, patterns) || symtab_defines(&dynamic, *patterns);
}

/* From 3.15 a module may be an array of slots that the file hands over, with no call that makes it. */
static bool exports_slots(const struct image *image)
{
	SCOPED(symtab_free) struct symtab dynamic;

	symtab_open(&dynamic, image, SHT_DYNSYM, WINDOW_LOOKUP);
	if (!symtab_imports_any(&dynamic, (const char *[]){"Py*", "_Py*", NULL}))
		return false;
	for (size_t i = 0; i < symtab_count(&dynamic); i++)
		if (text_starts_with(symtab_name(&dynamic, symtab_at(&dynamic, i)), "PyModExport"))
			return true;
	return false;
}

bool method_tables_expected(const struct image *image)
{
	return uses_any(image, (const char *[]){"PyType_Ready", "PyModule_Create2*", "PyModuleDef_Init",
	                                        "PyType_From*", "Py_InitModule4*", "PyModule_Add*", NULL}) ||
	       exports_slots(image);
}

void method_tables_read(struct builtins *builtins, const struct image *image)
{
	struct reader r = {
	        .image = image,
	        .builtins = builtins,
	        .is_python2 = uses_any(image, (const char *[]){"Py_InitModule4_64", "Py_InitModule4*", NULL}),
	};

	static_data_load(&r.data, image);
	for (size_t i = 0; i < r.data.words.len; i++) {
		u64 address = r.data.start + 8 * i;

		if (!fits(&r, r.data.words.items[i], 's'))
			continue;
		read_type(&r, address);
		read_spec(&r, address);
		read_named_slots(&r, address);
		read_module(&r, address);
		/* Cython's stand alone, and some tables are given their owner by code. */
		read_method(&r, address, "");
	}
	static_data_free(&r.data);
}
