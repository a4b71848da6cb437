#include "base/moment.h"

#include <ctype.h>
#include <time.h>

#include "base/text.h"

#define DAY 86400

struct written {
	struct tm fields;
	u64 fraction;
	long zone; /* Seconds east of UTC. */
	bool has_date;
	bool has_zone;
};

static bool take(const char **at, const char *any_of)
{
	bool found = **at && strchr(any_of, **at);

	*at += found;
	return found;
}

static bool take_number(const char **at, int fewest, int most, int limit, int *value)
{
	int digits = 0;

	for (*value = 0; digits < most && isdigit((u8)(*at)[0]); digits++)
		*value = *value * 10 + *(*at)++ - '0';
	return digits >= fewest && *value <= limit;
}

static bool take_date(const char **at, struct tm *date)
{
	if (!take_number(at, 4, 4, 2500, &date->tm_year) || date->tm_year < 1971 || !take(at, "-") ||
	    !take_number(at, 2, 2, 12, &date->tm_mon) || !take(at, "-") ||
	    !take_number(at, 2, 2, 31, &date->tm_mday))
		return false;
	date->tm_year -= 1900;
	date->tm_mon--;

	struct tm normal = *date;

	timegm(&normal);
	return normal.tm_mday == date->tm_mday && normal.tm_mon == date->tm_mon;
}

static bool take_clock(const char **at, struct written *w)
{
	if (!take_number(at, 1, 2, 23, &w->fields.tm_hour) || !take(at, ":") ||
	    !take_number(at, 2, 2, 59, &w->fields.tm_min))
		return false;
	if (!take(at, ":"))
		return true;
	if (!take_number(at, 2, 2, 59, &w->fields.tm_sec))
		return false;
	if (take(at, ".,"))
		for (u64 unit = NS_PER_S / 10; isdigit((u8)(*at)[0]); unit /= 10)
			w->fraction += unit * (u64)(*(*at)++ - '0');
	return true;
}

static bool take_zone(const char **at, struct written *w)
{
	long sign = **at == '-' ? -1 : 1;
	int hours;
	int minutes = 0;

	w->has_zone = **at;
	if (!w->has_zone || take(at, "Zz"))
		return true;
	if (!take(at, "+-") || !take_number(at, 2, 2, 23, &hours) ||
	    ((take(at, ":") || **at) && !take_number(at, 2, 2, 59, &minutes)))
		return false;
	w->zone = sign * (hours * 3600L + minutes * 60L);
	return true;
}

static bool read_written(const char *at, struct written *w)
{
	w->has_date = strspn(at, "0123456789") == 4;
	if (w->has_date && !take_date(&at, &w->fields))
		return false;
	if (w->has_date && !*at)
		return true;
	return (!w->has_date || take(&at, "Tt ")) && take_clock(&at, w) && take_zone(&at, w) && !*at;
}

static long offset_at(const struct written *w, time_t instant)
{
	struct tm local;

	return w->has_zone ? w->zone : localtime_r(&instant, &local)->tm_gmtoff;
}

/* `wall` is what the clock shows, counted as if it were UTC. */
static int resolve(const struct written *w, time_t wall, u64 *moment, struct error *error)
{
	long earlier = offset_at(w, wall - DAY);
	long later = offset_at(w, wall + DAY);
	bool fits_earlier = offset_at(w, wall - earlier) == earlier;
	bool fits_later = offset_at(w, wall - later) == later;
	char zones[2][16];

	*moment = (u64)(wall - (fits_later ? later : earlier)) * NS_PER_S + w->fraction;
	if (earlier == later || fits_earlier != fits_later)
		return 0;
	strftime(zones[0], sizeof(zones[0]), "%z", &(struct tm){.tm_gmtoff = earlier});
	strftime(zones[1], sizeof(zones[1]), "%z", &(struct tm){.tm_gmtoff = later});
	return FAIL(error, EINVAL, "%s; add the zone that you mean, %s or %s",
	            fits_later ? "is ambiguous: the clocks went back, and showed it twice"
	                       : "does not exist: the clocks went forward over it",
	            zones[0], zones[1]);
}

static int resolve_time_of_day(struct written *w, u64 now, u64 after, u64 *moment, struct error *error)
{
	time_t anchor = (time_t)((after ? after : now) / NS_PER_S);
	time_t midnight = (anchor + offset_at(w, anchor)) / DAY * DAY;
	time_t wall = midnight + w->fields.tm_hour * 3600L + w->fields.tm_min * 60L + w->fields.tm_sec;
	int result = resolve(w, wall, moment, error);

	if (after ? *moment > after : *moment <= now)
		return result;
	return resolve(w, after ? wall + DAY : wall - DAY, moment, error);
}

int moment_parse(const char *text, u64 now, u64 after, u64 *moment, struct error *error)
{
	struct written w = {0};
	u64 ago = 0;

	tzset();
	if (*text && !text[strspn(text, "0123456789.")])
		return FAIL(error, EINVAL,
		            "is ambiguous: a bare number may be an hour or an age; write 03:00, or 3m or 3h");
	if (strchr(text, '/'))
		return FAIL(
		        error, EINVAL,
		        "is ambiguous: the day or the month may come first; write the date as 2026-01-31");
	if (strcmp(text, "now") == 0 || text_to_duration(text, &ago)) {
		*moment = ago < now ? now - ago : 1;
		return 0;
	}
	if (!read_written(text, &w))
		return FAIL(error, EINVAL, "is not a time; write it as 10m, 03:00 or 2026-01-31T03:00+01:00");
	return w.has_date ? resolve(&w, timegm(&w.fields), moment, error)
	                  : resolve_time_of_day(&w, now, after, moment, error);
}

char *moment_clock_text(u64 time)
{
	time_t seconds = (time_t)(time / NS_PER_S);
	struct tm local = {0};
	char text[32];

	localtime_r(&seconds, &local);
	strftime(text, sizeof(text), "%T", &local);
	return mem_format("%s.%03u", text, (unsigned)(time % NS_PER_S / NS_PER_MS));
}
