#include "binary/file_window.h"

#define SEARCHED_AT_ONCE (1UL << 20)

struct file_window file_window_over(const struct image *image, u64 offset, u64 size, u64 step)
{
	bool is_sound = size <= IMAGE_MAX_TABLE && offset <= image->size && size <= image->size - offset &&
	                !image_is_hollow(image, offset, size);

	return (struct file_window){
	        .image = image, .offset = offset, .size = is_sound ? size : 0, .step = step};
}

struct file_window file_window_at(const struct image *image, u64 address, u64 size, u64 step)
{
	const Elf64_Phdr *segment = address ? image_segment_at(image, address) : NULL;

	if (!segment)
		return (struct file_window){.image = image, .step = step};

	u64 into = address - segment->p_vaddr;

	return file_window_over(image, segment->p_offset + into,
	                        MIN(MIN(size, IMAGE_MAX_TABLE), segment->p_filesz - into), step);
}

void file_window_free(struct file_window *window)
{
	vec_free(&window->bytes);
}

static bool holds(const struct file_window *window, u64 at, u64 size)
{
	return at - window->start < window->bytes.len && size <= window->bytes.len - (at - window->start);
}

struct cursor file_window_read(struct file_window *window, u64 at, u64 size)
{
	if (at >= window->size || size > window->size - at)
		return (struct cursor){.failed = true};
	if (!holds(window, at, size)) {
		u64 end = MIN((at + size + window->step - 1) / window->step * window->step, window->size);

		window->start = at / window->step * window->step;
		if (!image_read_range(window->image, window->offset + window->start, end - window->start,
		                      &window->bytes)) {
			/* The file has shrunk or its disk has failed, so further reads would be in vain. */
			window->size = 0;
			return (struct cursor){.failed = true};
		}
	}
	return cursor_over(window->bytes.items + (at - window->start), size);
}

/* image_read_range() leaves a NUL after what it has read, so the text always ends. */
const char *file_window_string(struct file_window *window, u64 at, u64 limit)
{
	const char *text = (const char *)file_window_read(window, at, 1).at;
	u64 longest = text ? MIN(limit, window->size - at) : 0;

	if (text && !holds(window, at, MIN(strnlen(text, longest) + 1, longest)))
		text = (const char *)file_window_read(window, at, longest).at;
	return text ? text : "";
}

bool file_window_entry(struct file_window *window, u64 index, void *item, size_t size)
{
	const u8 *bytes =
	        index < window->size / size ? file_window_read(window, index * size, size).at : NULL;

	if (bytes)
		memcpy(item, bytes, size);
	else
		memset(item, 0, size);
	return bytes;
}

bool file_window_contains(struct file_window *window, const char *text)
{
	for (u64 at = 0; at < window->size; at += SEARCHED_AT_ONCE) {
		struct cursor piece =
		        file_window_read(window, at, MIN(SEARCHED_AT_ONCE + strlen(text), window->size - at));

		if (!piece.failed && memmem(piece.at, piece.left, text, strlen(text)))
			return true;
	}
	return false;
}
