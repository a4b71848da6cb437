#include "findings/inquiry.h"

#include <stdarg.h>
#include <stdio.h>

#include "tables/describe.h"
#include "tables/waits.h"

/* Less than this share of the recording, in percent, or than so many samples, may be chance or start-up. */
#define LEAST_PERCENT 3
#define LEAST_PERIODS 20

static bool is_same_function(const struct profile *profile, u32 a, u32 b)
{
	const struct profile_frame *left = &profile->frames.items[a];
	const struct profile_frame *right = &profile->frames.items[b];

	return left->name == right->name && left->file == right->file;
}

static bool is_chosen(const struct inquiry *q, const struct choice *c, const struct slice *slice)
{
	u32 without = c->without | ((IS_IDLE | IS_EXPLAINED) & ~c->despite);

	return (slice->marks & c->with) == c->with && !(slice->marks & without) &&
	       (!c->states || c->states >> slice->state & 1) && (!c->peer || c->peer == slice->peer) &&
	       (!c->endpoint || c->endpoint == slice->endpoint) && (!c->line || c->line == slice->line) &&
	       (!c->stack || c->stack == slice->stack) &&
	       (!c->function || is_same_function(q->profile, c->function, slice->line)) &&
	       (!c->pid || c->pid == profile_process_of(q->profile, slice->thread)->pid) &&
	       (!c->wait || strcmp(c->wait, profile_string(q->profile, slice->wait)) == 0);
}

enum column {
	BY_MY_LINE,
	BY_OTHER_LINE,
	BY_WAIT,
	BY_PEER,
	BY_ENDPOINT,
	COLUMNS,
};

struct leader {
	u32 id;
	u64 time;
};

static struct tally tally_of(const struct inquiry *q, const slice_vec *slices, const struct choice *choice)
{
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(u32[2], u64);
	struct leader leaders[COLUMNS] = {0};
	struct tally tally = {0};

	vec_for(slice, slices) {
		if (!is_chosen(q, choice, slice))
			continue;

		bool is_mine = origin_is_mine(q->profile, slice->line);
		const u32 ids[COLUMNS] = {is_mine ? slice->line : 0, is_mine ? 0 : slice->line, slice->wait,
		                          slice->peer, slice->endpoint};

		tally.time += slice->time;
		tally.waits += slice->waits;
		for (u32 column = 0; column < COLUMNS; column++) {
			/* No wait at all is a kind of its own. */
			if (!ids[column] && column != BY_WAIT)
				continue;

			u64 sum = *(u64 *)hashmap_put(&sums, (u32[]){column, ids[column]}) += slice->time;

			if (sum > leaders[column].time)
				leaders[column] = (struct leader){ids[column], sum};
		}
	}

	struct leader line =
	        leaders[4 * leaders[BY_MY_LINE].time >= leaders[BY_OTHER_LINE].time ? BY_MY_LINE
	                                                                            : BY_OTHER_LINE];

	return (struct tally){tally.time,
	                      tally.waits,
	                      line.time,
	                      line.id,
	                      leaders[BY_WAIT].id,
	                      leaders[BY_PEER].id,
	                      leaders[BY_ENDPOINT].id};
}

struct tally inquiry_tally(const struct inquiry *q, struct choice choice)
{
	return tally_of(q, &q->slices, &choice);
}

struct tally inquiry_holders(const struct inquiry *q, struct choice choice)
{
	return tally_of(q, &q->held, &choice);
}

void inquiry_explain(struct inquiry *q, struct choice choice)
{
	vec_for(slice, &q->slices)
		slice->marks |= is_chosen(q, &choice, slice) ? IS_EXPLAINED : 0;
}

bool inquiry_is_explained(const struct inquiry *q, struct choice choice)
{
	u64 open = inquiry_tally(q, choice).time;

	choice.despite |= IS_EXPLAINED;
	return 2 * open < inquiry_tally(q, choice).time;
}

bool inquiry_matters(const struct inquiry *q, u64 time, u64 percent, u64 whole)
{
	return time >= LEAST_PERIODS * q->profile->info.period &&
	       percent_of(time, whole) >= (double)percent && percent_of(time, q->duration) >= LEAST_PERCENT;
}

bool inquiry_has(const struct inquiry *q, u32 thread)
{
	return evidence_cgroup(q->evidence, thread) == q->cgroup;
}

bool inquiry_serves(const struct inquiry *q, const struct endpoint *row)
{
	return row->frame && row->requests.len &&
	       inquiry_has(q, q->dataset->requests.all.items[*row->requests.items].thread);
}

const struct endpoint *inquiry_endpoint(const struct inquiry *q, u32 name)
{
	vec_for(row, &q->evidence->endpoints.rows)
		if (row->name == name && inquiry_serves(q, row))
			return row;
	return NULL;
}

const char *say_text(const struct inquiry *q, char *text)
{
	vec_push(&q->evidence->texts, text);
	return text;
}

static PRINTF(1, 0) char *format_list(const char *format, va_list args)
{
	char *text = NULL;

	if (vasprintf(&text, format, args) < 0)
		abort();
	return text;
}

const char *say(const struct inquiry *q, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	char *text = format_list(format, args);

	va_end(args);
	return say_text(q, text);
}

const char *say_time(const struct inquiry *q, u64 time)
{
	return say_text(q, time_text(time));
}

const char *say_line(const struct inquiry *q, u32 line)
{
	return line ? say(q, "%s (%s)", say_text(q, describe_function(q->profile, line)),
	                  say_text(q, describe_place(q->profile, line)))
	            : "code without Python frames";
}

const char *say_count(const struct inquiry *q, u64 count, const char *noun)
{
	return say_text(q, text_counted(count, noun));
}

const char *say_doing(const struct inquiry *q, u32 wait, u32 peer)
{
	static const char *const phrases[][2] = {
	        {"", "computes"},
	        {"sleep", "sleeps"},
	        {"lock", "waits for a lock"},
	        {"child", "waits for a child process"},
	        {"disk", "waits for the disk"},
	        {"poll", "polls"},
	        {WAIT_FOR_GIL, "waits for the GIL"},
	        {WAIT_FOR_CPU, "waits for a CPU"},
	        {"await", "awaits"},
	};
	const char *kind = profile_string(q->profile, wait);

	for (size_t i = 0; i < COUNT(phrases); i++)
		if (strcmp(kind, phrases[i][0]) == 0)
			return phrases[i][1];
	return peer && strcmp(kind, "socket") == 0 ? say(q, "waits for %s", profile_string(q->profile, peer))
	                                           : say(q, "waits for a %s", kind);
}

const char *say_share(const struct inquiry *q, u64 time)
{
	return say(q, "%.0f%% of the %s time", MIN(percent_of(time, q->work), 100),
	           q->profile->info.mode == MODE_CPU ? "CPU" : "busy");
}

const char *say_annotate(const struct inquiry *q, u32 line)
{
	const char *name = profile_string(q->profile, q->profile->frames.items[line].name);

	return line ? say(q, "--annotate %s", say_text(q, text_shell_word(name))) : "--table native";
}

void inquiry_find(struct inquiry *q, struct found finding, const char *more, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	finding.text = format_list(format, args);
	va_end(args);
	finding.more = mem_string(more);
	vec_push(q->findings, finding);
}
