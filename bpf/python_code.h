/*
 * Names a frame's code. A sample cannot carry every frame's strings, and user space cannot read them
 * later, when the code object may be gone. So a frame carries a 64-bit tag, and the first sample to meet a
 * tag sends the name, the file and the line table that it stands for.
 *
 * An address alone will not do as a tag: a new code object often takes a dead one's. Where CPython numbers
 * its code objects (co_version, set by init_code in Objects/codeobject.c), the tag is made from that number.
 * Elsewhere it is a hash of the three strings as they are at this instant. Both start from the address and a
 * salt, which keeps processes apart and which a target cannot guess.
 */
#pragma once

#include "python_known.h"

/* Enough for the header of any string, and for most names with it. */
#define STRING_PEEK 128
#define HASHED_END 256
#define MAX_STRING_BYTES (1 << 26)

/* Fills in py.string from its object and index, and copies the start of the object to w->text. */
WALK_INLINE int locate_part(struct walk *w)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 to_page_end = READ_GRANULE - (py->string.object & (READ_GRANULE - 1));
	__u64 peek = to_page_end < STRING_PEEK ? to_page_end : STRING_PEEK;
	bool is_bytes = py->string.index == PART_LINES || !layout->has.unicode_names;
	__u64 header = is_bytes ? layout->bytes_data : layout->str_ascii_data;
	__u64 width = 1;
	__u64 length;

	py->string.part = (struct code_part){.object = py->string.object};
	if (peek < header)
		peek = header;
	if (!read_object(w, w->text, peek, py->string.object))
		return 0;
	if (is_bytes) {
		length = FIELD64(w->text, layout->bytes_size);
		py->string.data = py->string.object + header;
	} else {
		__u32 state = FIELD32(w->text, layout->str_state);

		length = FIELD64(w->text, layout->str_length);
		width = state >> (layout->str_kind_shift & 31) & 7;
		if (!(state >> (layout->str_compact_bit & 31) & 1))
			py->string.data = read_word(w, py->string.object + layout->str_compact_data);
		else if (state >> (layout->str_ascii_bit & 31) & 1)
			py->string.data = py->string.object + header;
		else
			py->string.data = py->string.object + layout->str_compact_data;
	}
	if (length > MAX_STRING_BYTES || (width != 1 && width != 2 && width != 4))
		return 0;
	py->string.part.size = length * width;
	py->string.part.width = is_bytes ? PART_BYTES : width;
	py->string.peeked = peek;
	return 1;
}

/* Two words a round, in lanes that do not wait for each other. */
STEP(hash_text)
{
	__u64 start = w->py.hash.start & (STRING_PEEK - 1);
	__u64 size = w->py.hash.size;
	__u64 even = w->py.hash.value;
	__u64 odd = ~even;

	OPAQUE(start);
	OPAQUE(size);
	if (size > HASHED_BYTES)
		return 0;

	__u8 *text = (__u8 *)w->text + start;

	STORE(64, text + size) = STORE(64, text + size + 8) = 0;
	ROLLED for (__u64 at = 0; at < HASHED_BYTES && at < size; at += 16)
	{
		even = mix(even, LOAD(64, text + at));
		odd = mix(odd, LOAD(64, text + at + 8));
	}
	w->py.hash.value = mix(even, odd >> 7 | odd << 57);
	return 0;
}

WALK_INLINE void hash_piece(struct walk *w, __u64 address)
{
	__u64 size = w->py.hash.size;

	OPAQUE(size);
	if (size <= HASHED_BYTES && env_read(w, w->text, size, address))
		RUN(hash_text, w);
	else
		w->py.hash.value = mix(w->py.hash.value, w->py.string.object);
}

/* Adds py.string to the hash: all of it up to HASHED_BYTES, and beyond that its start and end. */
STEP(hash_part)
{
	struct python_state *py = &w->py;

	if (!locate_part(w)) {
		py->hash.value = mix(py->hash.value, py->string.object);
		return 0;
	}

	__u64 data = py->string.data;
	__u64 size = py->string.part.size;

	py->hash.value = mix(py->hash.value, size << 8 | py->string.part.width);
	if (data - py->string.object < STRING_PEEK && data - py->string.object + size <= py->string.peeked) {
		py->hash.start = data - py->string.object;
		py->hash.size = size;
		return RUN(hash_text, w);
	}
	py->hash.start = 0;
	py->hash.size = size < HASHED_BYTES ? size : HASHED_BYTES;
	hash_piece(w, data);
	if (size <= HASHED_BYTES)
		return 0;
	py->hash.size = HASHED_END;
	hash_piece(w, data + size - HASHED_END);
	return 0;
}

/* Appends py.string to the code event, as far as it is in memory and fits. */
STEP(append_part)
{
	struct python_state *py = &w->py;
	__u64 index = py->string.index;
	__u64 at = py->code_bytes_used;

	locate_part(w);

	__u64 size = py->string.part.size < MAX_SENT_PART ? py->string.part.size : MAX_SENT_PART;

	OPAQUE(index);
	OPAQUE(at);
	OPAQUE(size);
	if (index >= PART_COUNT || at > (PART_COUNT - 1ULL) * MAX_SENT_PART || size > MAX_SENT_PART)
		return 0;
	py->string.part.sent =
	        py->string.part.width && env_read(w, w->code_bytes + at, size, py->string.data) ? size : 0;
	py->code_bytes_used += py->string.part.sent;
	w->urgent |= !py->string.part.width || py->string.part.sent < py->string.part.size;
	w->code_event.parts[index] = py->string.part;
	return 0;
}

WALK_INLINE void select_part(struct walk *w, enum code_part_index index, __u64 object)
{
	w->py.string.index = index;
	w->py.string.object = object;
}

WALK_INLINE void begin_code_event(struct walk *w, __u64 tag, __u64 address)
{
	w->code_event = (struct code_event){
	        .type = EVENT_CODE,
	        .pid = w->sample.pid,
	        .time = w->sample.time,
	        .tag = tag,
	        .salt = w->py.salt,
	        .code_type = w->py.runtime.code_type,
	        .address = address,
	};
	w->py.code_bytes_used = 0;
}

/* The tag of a str that names a task or a thread. */
WALK_INLINE __u64 identify_name(struct walk *w, __u64 name)
{
	struct python_state *py = &w->py;

	py->hash.value = ~py->salt;
	select_part(w, PART_NAME, name);
	RUN(hash_part, w);

	__u64 tag = py->hash.value | 1;

	if (!env_knows_tag(w, tag)) {
		begin_code_event(w, tag, 0);
		RUN(append_part, w);
		env_send_code(w, sizeof(w->code_event) + py->code_bytes_used);
	}
	return tag;
}

WALK_INLINE void send_code(struct walk *w)
{
	const struct py_layout *layout = &w->py.layout;

	begin_code_event(w, w->py.code.tag, w->py.code.address);
	w->code_event.first_line = FIELD32(w->code_object, layout->code_first_line);
	if (layout->has.code_versions)
		w->code_event.version = FIELD32(w->code_object, layout->code_version);
	select_part(w, PART_NAME, FIELD64(w->code_object, layout->code_name));
	RUN(append_part, w);
	select_part(w, PART_FILE, FIELD64(w->code_object, layout->code_file));
	RUN(append_part, w);
	select_part(w, PART_LINES, FIELD64(w->code_object, layout->code_lines));
	RUN(append_part, w);
	env_send_code(w, sizeof(w->code_event) + w->py.code_bytes_used);
}

WALK_INLINE void hash_code_contents(struct walk *w)
{
	struct python_state *py = &w->py;
	__u64 file = FIELD64(w->code_object, py->layout.code_file);
	__u64 index = mix(0, file);

	OPAQUE(index);

	struct recent_file *recent = &w->recent_files[index & (RECENT_FILES - 1)];

	/* Frames share few files, and nothing changes during a sample. */
	if (recent->walk_number != py->walk_number || recent->address != file) {
		py->hash.value = py->salt;
		select_part(w, PART_FILE, file);
		RUN(hash_part, w);
		*recent = (struct recent_file){file, py->hash.value, py->walk_number};
	}
	py->hash.value =
	        mix(mix(recent->hash, py->code.address), FIELD32(w->code_object, py->layout.code_first_line));
	select_part(w, PART_NAME, FIELD64(w->code_object, py->layout.code_name));
	RUN(hash_part, w);
	select_part(w, PART_LINES, FIELD64(w->code_object, py->layout.code_lines));
	RUN(hash_part, w);
}

/* Fills in py.code from its address. Returns END_COMPLETE, or why no code object is there. */
STEP(read_code)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 address = py->code.address;

	if (!read_object(w, w->code_object, layout->code_size, address))
		return address ? END_UNREADABLE : END_BAD_FRAME;
	if (FIELD64(w->code_object, layout->object_type) != py->runtime.code_type)
		return END_BAD_FRAME;

	if (layout->has.executors && FIELD64(w->code_object, layout->code_executors))
		py->chain.flags |= CHAIN_HAS_JIT;

	/* The counter behind co_version sticks at 0 once it has run out. */
	__u32 version = layout->has.code_versions ? FIELD32(w->code_object, layout->code_version) : 0;

	if (version) /* Import may swap the file name of a live code object. */
		py->hash.value =
		        mix(mix(mix(py->salt, address), version), FIELD64(w->code_object, layout->code_file));
	else
		hash_code_contents(w);
	py->code.tag = py->hash.value | 1;
	py->code.is_presumed = false;
	py->code.first_traceable = FIELD32(w->code_object, layout->code_first_traceable);
	py->code.bytecode_copies = FIELD64(w->code_object, layout->code_tlbc);
	if (!env_knows_tag(w, py->code.tag))
		send_code(w);
	remember_code(w, env_knows_tag(w, py->code.tag));
	return END_COMPLETE;
}

WALK_INLINE enum walk_end identify_code(struct walk *w, bool may_presume)
{
	return recall_code(w, may_presume) ? END_COMPLETE : RUN(read_code, w);
}
