/*
 * The class of a frame's first argument. It is taken from every frame alike: whether the argument is a `self`
 * or a `cls`, and whether the code could have changed it, is for user space to find out (python/receiver.h).
 * python_walk.h includes this, after push_python.
 */
#pragma once

#define TYPE_IS_HEAP_TYPE (1U << 9)    /* Py_TPFLAGS_HEAPTYPE, which every class statement gives. */
#define TYPE_IS_METACLASS (1U << 31)   /* Py_TPFLAGS_TYPE_SUBCLASS */
#define CELL_TYPE_NAME 0x006c6c6563ULL /* "cell" and its NUL. */
#define MAX_CELLS 16

/* Before 3.11 an argument that a closure uses moves to a cell after the locals, as co_cell2arg tells. */
WALK_INLINE __u64 find_argument_cell(struct walk *w)
{
	const struct py_layout *layout = &w->py.layout;
	__u64 arguments = read_word(w, w->py.code.address + layout->code_cell_arguments);

	ROLLED for (__u64 i = 0; i < MAX_CELLS && arguments; i++)
	{
		if (!(__u8)read_word(w, arguments + i * layout->cell_argument_size))
			return read_word(
			        w, w->py.locals +
			                   8 * (i + (__u32)read_word(w, w->py.code.address +
			                                                        layout->code_local_count)));
	}
	return 0;
}

STEP(push_class)
{
	const struct py_layout *layout = &w->py.layout;
	__u64 object = read_word(w, w->py.locals) & ~(__u64)layout->reference_tag;
	__s32 how = 0;

	if (!object && !layout->has.interpreter_frames)
		object = find_argument_cell(w);

	__u64 type = object ? read_word(w, object + layout->object_type) : 0;
	__u32 flags = type ? read_word(w, type + layout->type_flag_word) : 0;

	if (flags && !(flags & (TYPE_IS_HEAP_TYPE | TYPE_IS_METACLASS)) &&
	    read_word(w, read_word(w, type + layout->type_name)) << 24 == CELL_TYPE_NAME << 24) {
		how = CLASS_IN_CELL;
		object = read_word(w, object + layout->object_size);
		type = read_word(w, object + layout->object_type);
		flags = read_word(w, type + layout->type_flag_word);
	}
	if (flags & TYPE_IS_METACLASS) {
		how |= CLASS_IS_ARGUMENT;
		type = object;
		flags = read_word(w, type + layout->type_flag_word);
	}
	if (!(flags & TYPE_IS_HEAP_TYPE))
		return 1;
	return push_python(w, PY_CLASS, identify_name(w, read_word(w, type + layout->type_name_object)),
	                   how) &&
	       push_python(w, PY_CLASS_ADDRESS, type, 0);
}
