#include "base/zip.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"

#define END_SIZE 22
#define LONGEST_COMMENT 65535
#define LOCAL_HEADER_SIZE 30
#define MAX_DIRECTORY (16U << 20)
#define STORED 0
#define DEFLATED 8

struct member {
	u64 header; /* Its offset in the file. */
	u64 packed_size;
	u64 size;
	u32 crc;
	u16 method;
};

static bool read_range(int fd, u64 offset, u64 size, byte_vec *bytes)
{
	vec_reserve(bytes, size + 1);
	bytes->len = pread(fd, bytes->items, size, (off_t)offset) == (ssize_t)size ? size : 0;
	return bytes->len == size;
}

/* Sets *start to where the archive begins: a zipapp has a "#!" line before it. */
static bool read_directory(int fd, byte_vec *bytes, u64 *start)
{
	u64 size = (u64)MAX(lseek(fd, 0, SEEK_END), 0);
	u64 tail = MIN(size, END_SIZE + LONGEST_COMMENT);

	if (!read_range(fd, size - tail, tail, bytes))
		return false;
	for (u64 left = END_SIZE; left <= tail; left++) {
		struct cursor end = cursor_over(bytes->items + tail - left, left);

		if (memcmp(cursor_take(&end, 12), "PK\5\6", 4) != 0)
			continue;

		u64 length = cursor_uint(&end, 4);

		*start = size - left - length - cursor_uint(&end, 4);
		return length <= MIN(MAX_DIRECTORY, size - left) &&
		       read_range(fd, size - left - length, length, bytes);
	}
	return false;
}

/* Of several with one name, zipimport takes the last. */
static bool find_member(struct cursor directory, const char *name, struct member *found)
{
	bool is_found = false;

	while (cursor_uint(&directory, 4) == 0x02014b50) {
		struct member member;

		cursor_take(&directory, 6);
		member.method = (u16)cursor_uint(&directory, 2);
		cursor_take(&directory, 4);
		member.crc = (u32)cursor_uint(&directory, 4);
		member.packed_size = cursor_uint(&directory, 4);
		member.size = cursor_uint(&directory, 4);

		u64 name_size = cursor_uint(&directory, 2);
		u64 extra_size = cursor_uint(&directory, 2);
		u64 comment_size = cursor_uint(&directory, 2);

		cursor_take(&directory, 8);
		member.header = cursor_uint(&directory, 4);

		const u8 *text = cursor_take(&directory, name_size + extra_size + comment_size);

		if (text && name_size == strlen(name) && memcmp(text, name, name_size) == 0) {
			*found = member;
			is_found = true;
		}
	}
	return is_found;
}

static bool unpack(const struct member *member, const byte_vec *packed, byte_vec *bytes)
{
	z_stream stream = {.next_in = packed->items, .avail_in = (uInt)packed->len};

	bytes->len = 0;
	if (member->method == STORED) {
		vec_append(bytes, packed->items, packed->len);
	} else if (member->method == DEFLATED && inflateInit2(&stream, -MAX_WBITS) == Z_OK) {
		vec_reserve(bytes, member->size + 1);
		stream.next_out = bytes->items;
		stream.avail_out = (uInt)member->size;
		inflate(&stream, Z_FINISH);
		bytes->len = stream.total_out;
		inflateEnd(&stream);
	}
	return bytes->len == member->size && crc32(0, bytes->items, (uInt)bytes->len) == member->crc;
}

static int read_member(int fd, const char *name, size_t limit, byte_vec *scratch, byte_vec *bytes)
{
	struct member member = {0};
	u64 start = 0;

	if (!read_directory(fd, scratch, &start) ||
	    !find_member(cursor_over(scratch->items, scratch->len), name, &member))
		return -ENOENT;
	if (MAX(member.size, member.packed_size) > limit)
		return -EFBIG;
	if (!read_range(fd, start + member.header, LOCAL_HEADER_SIZE, scratch))
		return -EIO;

	struct cursor sizes = cursor_over(scratch->items + LOCAL_HEADER_SIZE - 4, 4);
	u64 name_size = cursor_uint(&sizes, 2);
	u64 data = start + member.header + LOCAL_HEADER_SIZE + name_size + cursor_uint(&sizes, 2);

	return read_range(fd, data, member.packed_size, scratch) && unpack(&member, scratch, bytes) ? 0
	                                                                                            : -EIO;
}

int zip_read(int fd, const char *name, size_t limit, byte_vec *bytes)
{
	byte_vec scratch = {0};
	int result = read_member(fd, name, limit, &scratch, bytes);

	vec_free(&scratch);
	return result;
}
