#include "stacks/frames.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/instruction.h"
#include "known/origin_path.h"
#include "naming/demangle.h"
#include "python/live_builtins.h"
#include "python/wrappers.h"

#define MAX_CACHED 200000
#define SEARCH_PAUSE (100 * NS_PER_MS)

void frames_init(struct frames *frames, struct profile *profile, struct modules *modules)
{
	*frames = (struct frames){
	        .profile = profile,
	        .modules = modules,
	        .native = HASHMAP(u64[2], struct native_frame),
	        .python = HASHMAP(u64[2], u32),
	};
	file_notes_init(&frames->files, profile, modules->options.source);
	classes_init(&frames->classes);
}

static void forget(struct frames *frames)
{
	hashmap_free(&frames->native);
	hashmap_free(&frames->python);
	native_lines_free(&frames->lines);
}

void frames_free(struct frames *frames)
{
	forget(frames);
	file_notes_free(&frames->files);
	classes_free(&frames->classes);
}

void frames_begin(struct frames *frames, bool may_wait)
{
	frames->may_wait = may_wait;
	frames->lacks_note = false;
	if (frames->epoch != frames->profile->epoch || frames->native.len + frames->python.len > MAX_CACHED)
		forget(frames);
	frames->epoch = frames->profile->epoch;
}

static enum object_role role_of(const struct module *module)
{
	const struct interpreter *python =
	        module->state != MODULE_PROBING ? module->python.interpreter : NULL;

	if (module->is_kernel)
		return OBJECT_KERNEL;
	/* Without Python frames to take their place, the interpreter's own are all that there is to see. */
	if (python && (python->problem || !python->verified))
		return OBJECT_OTHER;
	if (python)
		return module->image.is_executable && !strstr(text_basename(module->path), "python")
		               ? OBJECT_EMBEDDER
		               : OBJECT_INTERPRETER;
	return module->state != MODULE_PROBING && module->python.is_libc ? OBJECT_LIBC : OBJECT_OTHER;
}

static u32 object_of(struct profile *profile, const struct module *module)
{
	u32 path = profile_add_string(profile, module ? module->path : ANONYMOUS_CODE);
	u32 build_id = profile_add_string(profile, module ? module->image.build_id : "");

	return profile_add_object(
	        profile, (struct profile_object){path, build_id, module ? role_of(module) : OBJECT_OTHER});
}

static u32 add_native(struct profile *profile, const struct module *module, u64 address, u64 start,
                      const char *name, const char *builtin, u32 flags)
{
	struct profile_frame frame = {
	        .kind = module && module->is_kernel ? FRAME_KERNEL : FRAME_NATIVE,
	        .address = address,
	        .offset = (u32)(address - start),
	        .name = profile_add_string(profile, name),
	        .object = object_of(profile, module),
	        .flags = flags | (builtin ? FRAME_BUILTIN : 0),
	        .alias = profile_add_string(profile, builtin),
	};

	return profile_add_frame(profile, frame);
}

static void inspect_code(struct guard *guard, struct native_frame *native, const struct module_part *part,
                         u64 address, u64 start)
{
	const struct module *module = part->module;
	u8 kind = unwind_table_rule(&part->table, address).kind;
	u8 code[16];
	bool has_code = mapped_file_read(guard, module, address + 1 - 8, code, 8) == 8;

	/* Signal trampolines and the like are returned to, but were never called. */
	native->follows_call = kind == RULE_NONE || kind == RULE_SIGNAL || kind == RULE_OUTERMOST ||
	                       !has_code || instruction_ends_in_call(code);
	if (kind == RULE_NONE && start) {
		size_t setup = instruction_frame_pointer_setup(
		        code, mapped_file_read(guard, module, start, code, sizeof(code)));

		native->has_frame_pointer = setup && address >= start + setup;
	}
}

static u8 greenlet_role(const struct module *module, const char *name)
{
	static const char *const starts[] = {"*inner_bootstrap*", "*g_initialstub*", NULL};
	static const char *const switches[] = {"slp_switch*", "*g_switchstack*", NULL};

	if (!module_is_greenlet(module))
		return MERGE_PLAIN;
	return !name                              ? MERGE_GREENLET_UNNAMED
	       : text_matches_any(name, starts)   ? MERGE_GREENLET_START
	       : text_matches_any(name, switches) ? MERGE_GREENLET_SWITCH
	                                          : MERGE_PLAIN;
}

static struct native_frame name_in_file(struct frames *frames, const struct module_part *part, u64 address)
{
	static const u8 roles[] = {[LANDMARK_EVAL] = MERGE_EVAL,
	                           [LANDMARK_EVAL_WRAPPER] = MERGE_EVAL_WRAPPER,
	                           [LANDMARK_COLLECTOR] = MERGE_COLLECTOR};
	const struct module *module = part->module;
	const struct symbol *symbol = symbols_find(&part->symbols, address);
	const struct function_extent *function = unwind_table_function(&part->table, address);
	struct native_frame native = {.role = roles[landmarks_at(&module->landmarks, address)]};
	u64 start = symbol ? symbol->address : function ? part->table.base + function->start : address;
	SCOPED(mem_release) char *name = NULL;
	const char *builtin = symbol || function ? builtins_find(&module->builtins, start) : NULL;
	bool is_python = false;

	if (symbol)
		name = demangle_noting_python(symbols_name(&part->symbols, symbol), &is_python);
	else if (builtin)
		name = mem_string(builtin);
	else if (function)
		name = mem_format("%s@0x%" PRIx64, text_basename(module->path), start);
	if (!native.role)
		native.role = greenlet_role(module, symbol ? name : NULL);
	native.frame = add_native(frames->profile, module, address, start, name ? name : "[unknown]",
	                          is_python ? NULL : builtin,
	                          is_python           ? FRAME_COMPILED
	                          : symbol || builtin ? 0
	                                              : FRAME_UNNAMED);
	inspect_code(&frames->modules->guard, &native, part, address, symbol ? start : 0);
	return native;
}

/* Not cached: generated code may be named later, or replaced. */
static struct native_frame name_generated(struct frames *frames, struct target *target,
                                          const struct module *module, u64 pc, u64 now)
{
	const struct symbol *symbol = perf_map_find(&target->perf_map, &frames->modules->guard, target->pid,
	                                            pc, target->died || frames->modules->is_full ? 0 : now);
	const char *name = symbol ? symbols_name(&target->perf_map.symbols, symbol)
	                   : module && !module->key.size && !module->is_elf ? "[unknown]"
	                                                                    : "[jit]";
	struct native_frame native = {.follows_call = true, .has_frame_pointer = module && module->is_elf};

	native.frame = add_native(frames->profile, module, symbol ? pc : 0, symbol ? symbol->address : 0,
	                          name, NULL, symbol ? 0 : FRAME_UNNAMED);
	return native;
}

/* An extension is often first sampled while it is being imported, and has then made only some of its objects.
 */
static void search_builtins(struct module *module, const struct target *target, u64 bias, u64 now)
{
	const struct runtime *runtime = target_main_runtime(target);

	if (now < module->next_search || target->died || !runtime || runtime->check != RUNTIME_MATCHES)
		return;

	SCOPED(remote_close) struct remote memory = target_memory(target);

	module->next_search = now + SEARCH_PAUSE;
	module->searches_left = live_builtins_read(&module->builtins, &module->image, bias, runtime, &memory)
	                                ? 0
	                                : module->searches_left - 1;
}

static bool is_published(const struct module *generated, u64 address)
{
	const struct module_part *part = module_part_at(generated, address);

	return part && symbols_find(&part->symbols, address);
}

struct native_frame frames_native(struct frames *frames, struct target *target, const struct mapping *mapping,
                                  u64 pc, u64 now)
{
	struct module *module = mapping->module;
	u64 address = pc - mapping->bias;

	if (!module || !module->is_elf || (module->generated.range.end && !is_published(module, address)))
		return name_generated(frames, target, module, pc, now);

	bool is_searching = module->state == MODULE_LOADED && module->searches_left;

	if (is_searching)
		search_builtins(module, target, mapping->bias, now);

	/* An interpreter's role changes once its layout has matched, and an extension's names once they are
	 * found. */
	bool verified = module->python.interpreter && module->python.interpreter->verified;
	u64 file = (u64)module->id << 1 | (verified || (is_searching && module->searches_left));
	struct native_frame *native = hashmap_find_words(&frames->native, file, address);

	if (native)
		return *native;

	const struct module_part *part = module_part_at(module, address);

	if (!part)
		return (struct native_frame){.frame = add_native(frames->profile, module, address, address,
		                                                 "[unknown]", NULL, FRAME_UNNAMED),
		                             .follows_call = true};
	native = hashmap_put(&frames->native, (u64[]){file, address});
	*native = name_in_file(frames, part, address);
	if (module->lines)
		native_lines_learn(&frames->lines, frames->profile, native->frame, module->lines);
	return *native;
}

u32 frames_kernel(struct frames *frames, u64 pc)
{
	const struct module *kernel = frames->modules->kernel;
	const struct native_frame *known = hashmap_find_words(&frames->native, 0, pc);

	if (known)
		return known->frame;

	const struct symbol *symbol =
	        kernel->state == MODULE_LOADED ? symbols_find(&kernel->symbols, pc) : NULL;

	if (!symbol)
		return add_native(frames->profile, kernel, 0, 0, "[unknown]", NULL, FRAME_UNNAMED);

	struct native_frame *native = hashmap_put(&frames->native, (u64[]){0, pc});
	SCOPED(mem_release) char *name = demangle(symbols_name(&kernel->symbols, symbol));

	/* Only the offset in the function is kept: a capture must not give away where the kernel lies. */
	native->frame = add_native(frames->profile, kernel, pc - symbol->address, 0, name, NULL, 0);
	return native->frame;
}

static const struct module *module_of(const struct target *target, const struct runtime *runtime)
{
	vec_for(mapping, &target->space.live)
		if (mapping->module && mapping->module->state != MODULE_PROBING &&
		    mapping->module->python.interpreter == runtime->interpreter)
			return mapping->module;
	return NULL;
}

static bool passes_on(const struct target *target, const struct runtime *runtime, const struct py_code *code,
                      s32 offset)
{
	const struct py_table *table = &runtime->interpreter->table;
	SCOPED(remote_close) struct remote memory = target_memory(target);

	return wrapper_is_possible(table, code) &&
	       wrapper_passes_on(&(struct py_reader){&memory, table}, code, offset);
}

static u32 name_code(struct frames *frames, const struct target *target, const struct runtime *runtime,
                     u64 tag, s32 offset)
{
	const struct py_code *code = code_cache_find(&target->codes, tag);
	struct profile *profile = frames->profile;

	if (!code || !code->name)
		return 0;

	const char *path = code->file ? code->file : "[unknown]";
	struct file_note note = file_notes_get(&frames->files, target, runtime, path);

	frames->lacks_note |= note.is_pending;
	if (note.is_pending && frames->may_wait)
		return 0;

	bool is_compiled = code_is_compiled(code);
	/* Its code has the template's file, but the lines of the Python that was generated from that. */
	bool is_template = origin_is_template(path, code->name);
	struct profile_frame python = {.kind = FRAME_PYTHON,
	                               .line = is_compiled || is_template ? 0 : code_line(code, offset),
	                               .first_line = is_template ? 0 : code->first_line};

	python.flags = (python.line ? 0 : FRAME_NO_LINE) | (is_compiled ? FRAME_COMPILED : 0) |
	               (passes_on(target, runtime, code, offset) ? FRAME_PASSES_ON : 0);
	python.name = profile_add_string(profile, code->name);

	SCOPED(mem_release) char *cell = note.cell ? mem_format("Cell In[%u]", note.cell) : NULL;

	python.file = profile_add_string(profile, cell ? cell : path);
	python.source = profile_add_string(profile, note.source.hex);
	python.object = object_of(profile, module_of(target, runtime));
	return profile_add_frame(profile, python);
}

void frames_meet_code(struct frames *frames, const struct target *target, const struct runtime *runtime,
                      u64 tag)
{
	const struct py_code *code = code_cache_find(&target->codes, tag);

	if (!code || !code->address || !code->file || !target->is_described)
		return;
	file_notes_get(&frames->files, target, runtime, code->file);
	if (frames->modules->options.classes)
		classes_inspect(&frames->classes, target, runtime, tag);
}

u32 frames_python(struct frames *frames, const struct target *target, const struct runtime *runtime, u64 tag,
                  s32 offset)
{
	u64 place = target->serial << 32 | (u32)offset;
	const u32 *known = hashmap_find_words(&frames->python, tag, place);
	u32 frame = known ? *known : name_code(frames, target, runtime, tag, offset);

	if (frame && !known && !frames->lacks_note)
		*(u32 *)hashmap_put(&frames->python, (u64[]){tag, place}) = frame;
	return frame;
}

u32 frames_without_line(struct frames *frames, u32 id)
{
	struct profile_frame frame = frames->profile->frames.items[id];

	frame.line = 0;
	frame.flags |= FRAME_NO_LINE;
	return profile_add_frame(frames->profile, frame);
}

u32 frames_marker(struct frames *frames, enum marker_kind kind, bool is_native)
{
	u32 id = profile_add_marker(frames->profile, kind, NULL);
	struct profile_frame frame = frames->profile->frames.items[id];

	frame.object = is_native ? object_of(frames->profile, NULL) : 0;
	return profile_add_frame(frames->profile, frame);
}
