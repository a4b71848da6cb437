#include "python/await_facts.h"

#include "python/dicts.h"
#include "python/variables.h"

/* A stream leads to its transport, and one for TLS to that of the socket. */
#define MOST_HOPS 5
#define LONGEST_UPTIME 4e9

static bool waits_on_stream(const struct py_code *code)
{
	return code_is(code, "asyncio/streams.py", "_wait_for_data") ||
	       code_is(code, "asyncio/streams.py", "drain") ||
	       code_is(code, "anyio/_backends/_asyncio.py", "receive") ||
	       code_is(code, "aiohttp/streams.py", "_wait") || code_is(code, "aiohttp/streams.py", "read");
}

static u64 socket_transport(const struct py_reader *py, u64 object)
{
	static const char *const ways[] = {"_ssl_protocol", "_transport", "transport", "_protocol"};

	for (int hop = 0; object && hop < MOST_HOPS; hop++) {
		u64 next = 0;

		if (py_is_instance(py, object, "_SelectorTransport"))
			return object;
		for (size_t i = 0; i < COUNT(ways) && !next; i++)
			next = py_attribute(py, object, ways[i]).value;
		object = next;
	}
	return 0;
}

char *await_peer(const struct py_reader *py, const struct py_code *code, u64 frame)
{
	u64 transport = waits_on_stream(code) ? socket_transport(py, py_frame_local(py, frame, "self")) : 0;

	if (!transport)
		return NULL;

	u64 extra = py_attribute(py, transport, "_extra").value;
	u64 peer = py_dict_find(py, extra, "peername");
	u64 own = py_dict_find(py, extra, "sockname");
	bool is_accepted = py_is(py, py_attribute(py, transport, "_server").value, "Server");
	bool is_path = !py_is(py, peer, "tuple");
	SCOPED(mem_release)
	char *name = py_read_text(py, !is_path ? py_tuple_item(py, peer, 0) : is_accepted ? own : peer);
	u32 port = is_path ? 0 : py_small_int(py, py_tuple_item(py, is_accepted ? own : peer, 1));

	if (!name || !*name)
		return NULL;
	if (is_path)
		return mem_format("%s%s", is_accepted ? "a client of " : "", name);
	return mem_format(is_accepted         ? "%s, a client of port %u"
	                  : strchr(name, ':') ? "[%s]:%u"
	                                      : "%s:%u",
	                  name, port);
}

static double number_of(const struct py_reader *py, u64 object)
{
	struct py_integer whole;

	if (py_is(py, object, "float"))
		return py_float(py, object);
	return py_is(py, object, "int") && py_read_integer(py, object, &whole) ? (double)whole.size : -1;
}

u64 await_began(const struct py_reader *py, const struct py_code *code, u64 frame)
{
	if (!code_is(code, "asyncio/tasks.py", "sleep"))
		return 0;

	double delay = number_of(py, py_frame_local(py, frame, "delay"));
	double began = number_of(py, py_attribute(py, py_frame_local(py, frame, "h"), "_when").value) - delay;

	return delay >= 0 && delay < LONGEST_UPTIME && began > 0 && began < LONGEST_UPTIME
	               ? (u64)(began * NS_PER_S)
	               : 0;
}
