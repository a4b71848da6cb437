#include "python/live_builtins.h"

#include "base/text.h"
#include "python/dicts.h"

/* About 30 ms of reading. A walk that runs out adds nothing, since it may have missed a second name. */
#define MAX_OBJECTS 12000
#define MAX_NESTING 5
#define MAX_OVERLOADS 64
#define FLAG_TYPE (1ULL << 31) /* Py_TPFLAGS_TYPE_SUBCLASS */

/* Where the fields that are read lie, in words after the object's header. No Python 3 has moved them. */
enum {
	MODULE_DICT = 0,
	MODULE_DEF_NAME = 3,
	FUNCTION_DEF = 0,
	FUNCTION_SELF = 1,
	DESCRIPTOR_NAME = 1,
	DESCRIPTOR_DEF = 3,
	DESCRIPTOR_WRAPPED = 4,
};

/* pybind11's function_record, in words. The link to the next overload comes third after its PyMethodDef. */
enum {
	RECORD_IMPLEMENTATION = 6,
	RECORD_CAPTURED = 7,
	RECORD_WORDS = 24,
	RECORD_NEXT_AFTER_DEF = 3,
};

enum kind {
	KIND_NOT_ASKED,
	KIND_OTHER,
	KIND_MODULE,
	KIND_TYPE,
	KIND_FUNCTION,
	KIND_METHOD,
	KIND_GETSET,
	KIND_SLOT,
	KIND_WRAPPER,
	KIND_PROPERTY,
};

static const struct {
	const char *const *types;
	enum kind kind;
} kinds[] = {
        {(const char *[]){"module", NULL}, KIND_MODULE},
        {(const char *[]){"builtin_function_or_method", "builtin_method", "*cython_function_or_method", NULL},
         KIND_FUNCTION},
        {(const char *[]){"method_descriptor", "classmethod_descriptor", NULL}, KIND_METHOD},
        {(const char *[]){"getset_descriptor", NULL}, KIND_GETSET},
        {(const char *[]){"wrapper_descriptor", NULL}, KIND_SLOT},
        {(const char *[]){"instancemethod", "staticmethod", "classmethod", NULL}, KIND_WRAPPER},
        {(const char *[]){"property", "pybind11_static_property", NULL}, KIND_PROPERTY},
};

struct pending {
	u64 object;
	char *owner;
	u32 depth;
};

struct finding {
	u64 address;
	char *owner;
	char *name; /* NULL if it has none. */
};

struct search {
	struct py_reader py;
	const struct image *image;
	u64 bias;
	struct hashmap kinds; /* By the address of a type. */
	struct hashmap seen;
	VEC(struct pending) queue;
	VEC(struct finding) found;
};

/* NULL unless a name is there. The caller frees it. */
static char *name_at(const struct search *s, u64 pointer)
{
	char text[BUILTIN_MAX_NAME];
	size_t size = remote_read_some(s->py.memory, remote_word(s->py.memory, pointer), text, sizeof(text));

	return memchr(text, 0, size) && builtins_is_name(text) ? mem_string(text) : NULL;
}

static bool is_in_file(const struct search *s, u64 address, u32 flags)
{
	vec_for(segment, &s->image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & flags &&
		    address - s->bias - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

static enum kind kind_of(struct search *s, u64 object)
{
	u64 type = py_type(&s->py, object);
	u8 *kind = hashmap_put(&s->kinds, &type);

	if (*kind)
		return *kind;

	SCOPED(mem_release) char *name = name_at(s, type + (u64)s->py.table->type_name);

	*kind = py_type_flags(&s->py, type) & FLAG_TYPE ? KIND_TYPE : KIND_OTHER;
	for (size_t i = 0; name && i < COUNT(kinds); i++)
		if (text_matches_any(name, kinds[i].types))
			*kind = kinds[i].kind;
	return *kind;
}

static void enqueue(struct search *s, u64 object, const char *owner, u32 depth)
{
	if (!object || depth > MAX_NESTING || s->queue.len > MAX_OBJECTS || hashmap_find(&s->seen, &object))
		return;
	hashmap_put(&s->seen, &object);
	vec_push(&s->queue, (struct pending){object, mem_string(owner), depth});
}

static void enqueue_values(struct search *s, u64 dict, const char *owner, u32 depth)
{
	py_item_vec items = {0};

	if (owner)
		py_dict_items(&s->py, dict, PY_MAX_DICT_ENTRIES, &items);
	vec_for(item, &items)
		enqueue(s, item->value, owner, depth);
	vec_free(&items);
}

static void note(struct search *s, u64 function, const char *owner, const char *name)
{
	if (is_in_file(s, function, PF_X))
		vec_push(&s->found, (struct finding){function - s->bias, mem_string(owner),
		                                     name ? mem_string(name) : NULL});
}

/* All of pybind11's functions enter through one dispatcher, which finds the real one in a list of records. */
static bool note_overloads(struct search *s, u64 record, u64 def, const char *owner, const char *name)
{
	u64 words[RECORD_WORDS + RECORD_NEXT_AFTER_DEF];
	size_t link = RECORD_CAPTURED;

	if (!remote_read(s->py.memory, record, words, sizeof(words)) ||
	    !is_in_file(s, words[RECORD_IMPLEMENTATION], PF_X))
		return false;
	while (link < RECORD_WORDS && words[link] != def)
		link++;
	for (int i = 0; link < RECORD_WORDS && i < MAX_OVERLOADS; i++) {
		note(s, words[RECORD_IMPLEMENTATION], owner, name);
		note(s, words[RECORD_CAPTURED], owner, name);
		if (!remote_read(s->py.memory, words[link + RECORD_NEXT_AFTER_DEF], words, sizeof(words)))
			break;
	}
	return link < RECORD_WORDS;
}

static void note_method(struct search *s, u64 def, u64 self, const char *owner)
{
	u64 function = remote_word(s->py.memory, def + 8);

	if (!is_in_file(s, function, PF_X))
		return;

	SCOPED(mem_release) char *name = name_at(s, def);
	bool is_dispatcher = self && note_overloads(s, py_word(&s->py, self, 0), def, owner, name);

	note(s, function, owner, is_dispatcher ? NULL : name);
}

/* The module's PyModuleDef, or from 3.15 perhaps its array of slots or another address that its maker chose.
 */
static u64 module_token(const struct search *s, u64 module)
{
	return py_field(&s->py, module, s->py.table->module_token);
}

static u64 module_def(const struct search *s, u64 module)
{
	s32 is_def = s->py.table->module_token_is_def;

	return is_def < 0 || (u8)py_field(&s->py, module, is_def) ? module_token(s, module) : 0;
}

/* A PyModuleDef may lie on the heap, but the name in it is one of the file's constants. */
static bool is_own_module(const struct search *s, u64 module)
{
	u64 def = module_def(s, module);

	return is_in_file(s, def ? py_word(&s->py, def, MODULE_DEF_NAME) : module_token(s, module), PF_R);
}

/* NULL for a module of Python code or of another file. The caller frees it. */
static char *own_module_name(const struct search *s, u64 module)
{
	u64 def = module_def(s, module);
	/* A submodule that was made by hand has no token, as a module of Python code has none. */
	bool is_own = module_token(s, module) ? is_own_module(s, module)
	                                      : !py_module_variable(&s->py, module, "__builtins__");

	if (!is_own)
		return NULL;
	return def ? name_at(s, def + (u64)s->py.table->module_dict + 8ULL * MODULE_DEF_NAME)
	           : py_read_text(&s->py, py_module_variable(&s->py, module, "__name__"));
}

static void visit(struct search *s, struct pending at)
{
	const struct py_table *table = s->py.table;
	SCOPED(mem_release) char *name = NULL;
	u64 def = 0;

	switch (kind_of(s, at.object)) {
	case KIND_MODULE:
		name = own_module_name(s, at.object);
		enqueue_values(s, py_word(&s->py, at.object, MODULE_DICT),
		               name && builtins_is_name(name) ? name : NULL, at.depth + 1);
		break;
	case KIND_TYPE:
		name = name_at(s, at.object + (u64)table->type_name);
		enqueue_values(s, py_type_dict(&s->py, at.object), name, at.depth + 1);
		break;
	case KIND_FUNCTION:
		note_method(s, py_word(&s->py, at.object, FUNCTION_DEF),
		            py_word(&s->py, at.object, FUNCTION_SELF), at.owner);
		break;
	case KIND_METHOD:
		note_method(s, py_word(&s->py, at.object, DESCRIPTOR_DEF), 0, at.owner);
		break;
	case KIND_GETSET:
		def = py_word(&s->py, at.object, DESCRIPTOR_DEF);
		name = name_at(s, def);
		note(s, remote_word(s->py.memory, def + 8), at.owner, name);
		note(s, remote_word(s->py.memory, def + 16), at.owner, name);
		break;
	case KIND_SLOT:
		name = py_read_text(&s->py, py_word(&s->py, at.object, DESCRIPTOR_NAME));
		note(s, py_word(&s->py, at.object, DESCRIPTOR_WRAPPED), at.owner,
		     name && builtins_is_name(name) ? name : NULL);
		break;
	case KIND_PROPERTY:
		enqueue(s, py_word(&s->py, at.object, 1), at.owner, at.depth);
		/* fallthrough */
	case KIND_WRAPPER:
		enqueue(s, py_word(&s->py, at.object, 0), at.owner, at.depth);
		break;
	default:
		break;
	}
}

/* importlib sets __spec__._initializing while a module's code runs. True's one digit is 1. */
static bool is_initializing(const struct search *s, u64 module)
{
	u64 spec = py_module_variable(&s->py, module, "__spec__");
	u64 flag = spec ? py_attribute(&s->py, spec, "_initializing").value : 0;

	return py_small_int(&s->py, flag) == 1;
}

bool live_builtins_read(struct builtins *builtins, const struct image *image, u64 bias,
                        const struct runtime *runtime, struct remote *memory)
{
	struct search s = {.py = {memory, &runtime->interpreter->table},
	                   .image = image,
	                   .bias = bias,
	                   .kinds = HASHMAP(u64, u8),
	                   .seen = HASHMAP(u64, u8)};
	py_item_vec modules = {0};

	py_dict_items(&s.py, py_modules(&s.py, runtime->walk.interpreters), PY_MAX_DICT_ENTRIES, &modules);
	vec_for(module, &modules)
		if (is_own_module(&s, module->value) && !is_initializing(&s, module->value))
			enqueue(&s, module->value, "", 0);
	for (size_t i = 0; i < s.queue.len && s.queue.len <= MAX_OBJECTS; i++)
		visit(&s, s.queue.items[i]);

	bool has_module = s.queue.len;

	/* What the file itself says of a function stands. */
	vec_for(found, &s.found)
		if (s.queue.len > MAX_OBJECTS || remote_is_exhausted(memory) ||
		    builtins_is_settled(builtins, found->address))
			found->address = 0;
	vec_for(found, &s.found) {
		if (found->address)
			builtins_add(builtins, found->address, found->owner, found->name);
		free(found->owner);
		free(found->name);
	}
	vec_for(pending, &s.queue)
		free(pending->owner);
	vec_free(&s.found);
	vec_free(&s.queue);
	vec_free(&modules);
	hashmap_free(&s.kinds);
	hashmap_free(&s.seen);
	return has_module;
}
