#include "process/descriptors.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/vec.h"

#define WORD_DIGITS 8

enum socket_field {
	FIELD_OWN = 1,
	FIELD_PEER,
	FIELD_STATE,
	FIELD_INODE = 9,
	FIELD_COUNT,
};

void descriptors_init(struct descriptors *d, u32 pid)
{
	*d = (struct descriptors){pid, HASHMAP(u64, struct wait_cause), HASHMAP(u32, bool), false};
}

void descriptors_free(struct descriptors *d)
{
	hashmap_free(&d->sockets);
	hashmap_free(&d->listening);
}

/* "ADDRESS:PORT" in hexadecimal, with each word of the address as the host reads it. Returns the port. */
static u16 parse_end(const char *text, u8 *address)
{
	size_t digits = strcspn(text, ":");

	for (size_t i = 0; address && i < MIN(digits / WORD_DIGITS, 4); i++) {
		SCOPED(mem_release) char *part = mem_copy(text + i * WORD_DIGITS, WORD_DIGITS);

		memcpy(address + 4 * i, &(u32){(u32)strtoul(part, NULL, 16)}, 4);
	}
	return text[digits] ? (u16)strtoul(text + digits + 1, NULL, 16) : 0;
}

static void add_socket(struct descriptors *d, char *line, u16 family)
{
	const char *fields[FIELD_COUNT];
	struct wait_cause cause = {.kind = WAIT_SOCKET};
	char *rest = NULL;

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		fields[i] = strtok_r(i ? NULL : line, " ", &rest);
		if (!fields[i])
			return;
	}
	cause.own_port = parse_end(fields[FIELD_OWN], NULL);
	cause.port = parse_end(fields[FIELD_PEER], cause.address);
	cause.family = cause.port ? family : 0;
	if (strtoul(fields[FIELD_STATE], NULL, 16) == TCP_LISTEN)
		hashmap_put(&d->listening, &(u32){cause.own_port});
	*(struct wait_cause *)hashmap_put(&d->sockets, &(u64){strtoull(fields[FIELD_INODE], NULL, 10)}) =
	        cause;
}

static void list_sockets(struct descriptors *d)
{
	static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6"};
	char line[256];

	d->is_listed = true;
	for (size_t i = 0; i < COUNT(tables); i++) {
		SCOPED(mem_release) char *path = mem_format("/proc/%u/net/%s", d->pid, tables[i]);
		FILE *file = fopen(path, "re");

		while (file && fgets(line, sizeof(line), file))
			add_socket(d, line, strchr(tables[i], '6') ? AF_INET6 : AF_INET);
		if (file)
			fclose(file);
	}
}

bool descriptors_describe(struct descriptors *d, u32 descriptor, struct wait_cause *cause)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/fd/%u", d->pid, descriptor);
	struct statx file;

	*cause = (struct wait_cause){0};
	/* The file system may be just what the thread hangs on, so it is not asked. */
	if (descriptor == NO_DESCRIPTOR ||
	    statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) != 0)
		return descriptor == NO_DESCRIPTOR;
	cause->kind = S_ISSOCK(file.stx_mode)   ? WAIT_SOCKET
	              : S_ISFIFO(file.stx_mode) ? WAIT_PIPE
	              : S_ISCHR(file.stx_mode)  ? WAIT_DEVICE
	              : file.stx_mode & S_IFMT  ? WAIT_DISK
	                                        : WAIT_UNKNOWN;
	if (cause->kind != WAIT_SOCKET)
		return true;
	if (!d->is_listed)
		list_sockets(d);

	const struct wait_cause *known = hashmap_find(&d->sockets, &(u64){file.stx_ino});

	if (!known)
		return false;
	*cause = *known;
	cause->is_accepted = hashmap_find(&d->listening, &(u32){cause->own_port}) != NULL;
	return true;
}
