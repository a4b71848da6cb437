#include "accounting/wait_labels.h"

#include <arpa/inet.h>

/* A client's port differs with each connection, and so is left out. */
static char *peer_text(const struct wait_cause *cause)
{
	const char *path = (const char *)cause->address;
	struct in6_addr address;
	char text[INET6_ADDRSTRLEN];

	if (cause->family == AF_UNIX)
		return mem_format("%s%s%s", cause->is_accepted ? "a client of " : "", *path ? "" : "@",
		                  path + !*path);
	memcpy(&address, cause->address, sizeof(address));

	bool is_mapped = cause->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
	bool is_v6 = cause->family == AF_INET6 && !is_mapped;

	inet_ntop(is_v6 ? AF_INET6 : AF_INET, cause->address + (is_mapped ? 12 : 0), text, sizeof(text));
	return cause->is_accepted ? mem_format("%s, a client of port %u", text, cause->own_port)
	                          : mem_format(is_v6 ? "[%s]:%u" : "%s:%u", text, cause->port);
}

u32 wait_labels(struct profile *profile, const struct wait_cause *cause)
{
	static const char *const names[WAIT_KIND_COUNT] = {
	        [WAIT_LOCK] = "lock",     [WAIT_SLEEP] = "sleep",  [WAIT_POLL] = "poll",
	        [WAIT_PIPE] = "pipe",     [WAIT_CHILD] = "child",  [WAIT_DISK] = "disk",
	        [WAIT_SOCKET] = "socket", [WAIT_DEVICE] = "device"};

	SCOPED(mem_release) char *peer = cause->family ? peer_text(cause) : NULL;

	return cause->kind ? profile_add_wait(profile, names[cause->kind], peer) : 0;
}
