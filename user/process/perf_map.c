#include "process/perf_map.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "process/procfs.h"
#include "process/rights.h"

#define LOOK_INTERVAL (250 * NS_PER_MS)
/* Each read sorts the entries again, so a large map is read less often. */
#define PAUSE_PER_ENTRY NS_PER_US
#define MAX_READ (1U << 20)
#define MAX_NAME 1024

void perf_map_free(struct perf_map *map)
{
	symbols_free(&map->symbols);
	*map = (struct perf_map){0};
}

struct opening {
	const char *path;
	int root;
	int fd;
};

static void open_in_root(void *subject)
{
	struct opening *opening = subject;

	opening->fd = file_open_in_root(opening->root, opening->path);
}

static int open_map(u32 pid)
{
	SCOPED(fd_release) int root = proc_open_root(pid);
	s64 inner_pid = proc_status_number(pid, "NSpid", false);
	SCOPED(mem_release)
	char *path = mem_format("/tmp/perf-%" PRId64 ".map", inner_pid > 0 ? inner_pid : pid);
	struct opening opening = {path, root, -1};
	struct rights rights;
	struct stat status;

	if (!rights_of_process(pid, &rights))
		return -1;

	bool has_its_rights = rights_call(&rights, open_in_root, &opening);

	/* Without them, only a file of the process's own user will do. */
	if (!has_its_rights)
		open_in_root(&opening);
	if (opening.fd >= 0 && (fstat(opening.fd, &status) != 0 ||
	                        (status.st_uid != rights.identity.uid && (status.st_uid || !has_its_rights))))
		fd_release(&opening.fd);
	return opening.fd;
}

/* Of two entries for one address the later sorts last, and is the one found. */
static int by_address(const void *a, const void *b)
{
	const struct symbol *left = a;
	const struct symbol *right = b;

	return left->address != right->address ? COMPARE(left->address, right->address)
	                                       : COMPARE(left->name, right->name);
}

struct piece {
	char *text; /* NULL if there is no file. */
	ssize_t size;
	u64 from;
	u32 pid;
};

static void read_piece(void *subject)
{
	struct piece *piece = subject;
	SCOPED(fd_release) int fd = open_map(piece->pid);

	piece->text = fd < 0 ? NULL : mem_resize(NULL, MAX_READ, 1);
	piece->size = piece->text ? pread(fd, piece->text, MAX_READ, (off_t)piece->from) : 0;
}

/* Returns whether there is a file. */
static bool read_further(struct perf_map *map, struct guard *guard, u32 pid)
{
	struct piece piece = {.from = map->read_to, .pid = pid};

	if (map->read_to < PERF_MAP_MAX_BYTES)
		guard_call(guard, (u64)pid << 32, read_piece, mem_release, &piece, sizeof(piece));

	SCOPED(mem_release) char *text = piece.text;
	ssize_t size = piece.size;
	char *line = text;

	for (char *end; size > 0 && (end = memchr(line, '\n', (size_t)(text + size - line)));
	     line = end + 1) {
		char *at = line;

		*end = '\0';

		u64 address = strtoull(at, &at, 16);
		u64 length = strtoull(at, &at, 16);

		if (*at == ' ' && address && length)
			symbols_add(&map->symbols, address, length, at + 1, strnlen(at + 1, MAX_NAME));
	}
	map->read_to += (u64)(line - text);
	if (line != text)
		vec_sort(&map->symbols.list, by_address);
	return text;
}

const struct symbol *perf_map_find(struct perf_map *map, struct guard *guard, u32 pid, u64 address, u64 now)
{
	const struct symbol *symbol = symbols_find(&map->symbols, address);

	if (now < (symbol ? map->next_refresh : map->next_look))
		return symbol;
	map->next_look = now + (read_further(map, guard, pid) ? 1 + map->symbols.list.len * PAUSE_PER_ENTRY
	                                                      : LOOK_INTERVAL);
	map->next_refresh = map->next_look + LOOK_INTERVAL;
	return symbols_find(&map->symbols, address);
}
