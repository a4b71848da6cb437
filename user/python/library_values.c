#include "python/library_values.h"

#include <inttypes.h>

#include "base/text.h"
#include "python/containers.h"
#include "python/dicts.h"

#define MOST_PARTS 32
#define MOST_DIMENSIONS 8
#define SECONDS_A_DAY 86400

/* Include/datetime.h: a cached hash, whether there is a zone, and then the fields, big-endian. */
struct moment {
	u64 hash;
	u8 has_zone;
	u8 fields[15];
};

struct duration {
	u64 hash;
	s32 days, seconds, microseconds;
};

static bool read_body(const struct py_reader *py, u64 object, void *body, size_t size)
{
	return remote_read(py->memory, object + (u64)py->table->walk.object_size, body, size);
}

static void put_clock(const u8 *fields, char **out)
{
	u32 microseconds = (u32)fields[3] << 16 | (u32)fields[4] << 8 | fields[5];

	text_append(out, "%02u:%02u:%02u", fields[0], fields[1], fields[2]);
	if (microseconds)
		text_append(out, ".%06u", microseconds);
}

static void put_zone(const struct py_reader *py, u64 zone, char **out)
{
	struct duration offset;
	SCOPED(mem_release)
	char *key = py_is(py, zone, "zoneinfo.ZoneInfo") ? py_read_text(py, py_word(py, zone, 0)) : NULL;

	if (py_is(py, zone, "datetime.timezone") &&
	    read_body(py, py_word(py, zone, 0), &offset, sizeof(offset))) {
		s64 minutes = ((s64)offset.days * SECONDS_A_DAY + offset.seconds) / 60;

		text_append(out, "%c%02lld:%02lld", minutes < 0 ? '-' : '+', llabs(minutes) / 60,
		            llabs(minutes) % 60);
	} else {
		text_append(out, " %s", key ? key : "in some zone");
	}
}

static char *moment_text(const struct py_reader *py, u64 object, bool has_date, bool has_clock)
{
	struct moment moment = {0};
	size_t size = offsetof(struct moment, fields) + 4UL * has_date + 6UL * has_clock;

	if (!read_body(py, object, &moment, size))
		return NULL;

	const u8 *fields = moment.fields;
	char *text = mem_string("'");

	if (has_date)
		text_append(&text, "%04u-%02u-%02u%s", (u32)fields[0] << 8 | fields[1], fields[2], fields[3],
		            has_clock ? " " : "");
	if (has_clock)
		put_clock(fields + 4UL * has_date, &text);
	if (has_clock && moment.has_zone)
		put_zone(py, py_word(py, object, has_date ? 3 : 2), &text);
	text_append(&text, "'");
	return text;
}

static char *duration_text(const struct py_reader *py, u64 object)
{
	struct duration of;

	if (!read_body(py, object, &of, offsetof(struct duration, microseconds) + sizeof(of.microseconds)))
		return NULL;
	return mem_format("seconds=%.15g",
	                  (double)of.days * SECONDS_A_DAY + of.seconds + of.microseconds / 1e6);
}

static char *uuid_text(const struct py_reader *py, u64 object)
{
	struct py_integer number;

	if (!py_read_integer(py, py_attribute(py, object, "int").value, &number))
		return NULL;

	u64 high = (u64)(number.size >> 64);
	u64 low = (u64)number.size;

	return mem_format("'%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64 "'",
	                  high >> 32, high >> 16 & 0xffff, high & 0xffff, low >> 48, low << 16 >> 16);
}

/* A path keeps the pieces that it was made of, or before 3.12 its parts. An absolute one starts afresh. */
static char *path_text(const struct py_reader *py, u64 object)
{
	u64 raw = py_attribute(py, object, "_raw_paths").value;
	u64 list = raw ? raw : py_attribute(py, object, "_parts").value;
	address_vec parts = {0};

	if (py_length(py, list) > MOST_PARTS || !py_items(py, list, MOST_PARTS, &parts))
		return NULL;

	SCOPED(mem_release) char *path = mem_string("");

	vec_for(part, &parts) {
		SCOPED(mem_release) char *text = py_read_text(py, *part);

		if (text && *text == '/')
			*path = '\0';
		text_append(&path, "%s%s", *path && !text_ends_with(path, "/") ? "/" : "", text ? text : "?");
	}
	vec_free(&parts);
	return mem_format("'%s'", path);
}

/* numpy/ndarraytypes.h: the data, the number of dimensions, their sizes, strides, a base, and the dtype. */
static char *array_text(const struct py_reader *py, u64 object)
{
	u32 dimensions = (u32)py_word(py, object, 1);
	SCOPED(mem_release) char *scalar = py_type_name(py, py_word(py, py_word(py, object, 5), 0));
	char *text = mem_string("shape=(");

	for (u32 i = 0; i < MIN(dimensions, MOST_DIMENSIONS); i++)
		text_append(&text, "%s%" PRIu64, i ? ", " : "", py_field(py, py_word(py, object, 2), 8L * i));
	text_append(&text, "%s), dtype=%s",
	            dimensions == 1                ? ","
	            : dimensions > MOST_DIMENSIONS ? ", ..."
	                                           : "",
	            scalar + (text_starts_with(scalar, "numpy.") ? strlen("numpy.") : 0));
	return text;
}

/* Its C value follows its header. */
static char *scalar_text(const struct py_reader *py, u64 object, const char *kind)
{
	bool is_unsigned = *kind == 'u';
	u64 word = 0;
	u64 bits = 0;
	float single;

	if (text_starts_with(kind, "bool") && read_body(py, object, &word, 1))
		return mem_string(word ? "True" : "False");
	if (strcmp(kind, "float32") == 0 && read_body(py, object, &single, sizeof(single)))
		return mem_format("%.7g", (double)single);
	if (!text_starts_with(kind + is_unsigned, "int") ||
	    !text_to_uint(kind + is_unsigned + strlen("int"), 8, 64, &bits) ||
	    !read_body(py, object, &word, bits / 8))
		return NULL;
	return is_unsigned ? mem_format("%" PRIu64, word)
	                   : mem_format("%" PRId64, (s64)(word << (64 - bits)) >> (64 - bits));
}

char *library_value(const struct py_reader *py, u64 object, const char *type)
{
	if (strcmp(type, "datetime.timedelta") == 0)
		return duration_text(py, object);
	if (text_matches_any(type,
	                     (const char *[]){"datetime.date", "datetime.datetime", "datetime.time", NULL}))
		return moment_text(py, object, strstr(type, ".date"), text_ends_with(type, "time"));
	if (strcmp(type, "UUID") == 0)
		return uuid_text(py, object);
	if (strcmp(type, "PurePath") == 0)
		return path_text(py, object);
	if (strcmp(type, "numpy.ndarray") == 0)
		return array_text(py, object);
	return text_starts_with(type, "numpy.") ? scalar_text(py, object, type + strlen("numpy.")) : NULL;
}
