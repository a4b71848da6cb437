#include "sampler/ask_history.h"

/* Between readings that found different askers, a sample this far from both could be either's. */
#define NEAR (READINGS_APART / 2)
#define MOST_LINES 256
/* A switch that BPF had no time for may have begun a call, which readings have found by then. */
#define AFTER_A_MISS (50 * NS_PER_MS)
/* Of eight readings: so many moves call for trails, and with so many swaps, whole calls may go unseen. */
#define BRISK 2
#define FLICKERING 3
/* Misses before so many of them are no mishap, but a sign of more calls than BPF has time for. */
#define OVERRUN 3

void ask_history_free(struct ask_history *history)
{
	vec_free(&history->sightings);
	vec_free(&history->lines);
}

static bool has_line(const id_vec *lines, u32 line)
{
	vec_for(known, lines)
		if (*known == line)
			return true;
	return false;
}

void ask_lines_add(id_vec *lines, u32 line)
{
	if (!has_line(lines, line))
		vec_push(lines, line);
	if (lines->len > MOST_LINES)
		vec_remove(lines, 0);
}

/* A line holds itself, and those of the comprehensions and functions that it runs. */
static bool holds(const struct profile *profile, u32 outer, u32 line)
{
	while (line && line != outer)
		line = profile->stacks.items[line].caller;
	return line;
}

void ask_history_note(struct ask_history *history, const struct profile *profile, u32 asker, u64 now)
{
	u32 line = asker && asker != ASKER_SEVERAL ? asker_line(profile, asker) : 0;
	bool has_moved = vec_last(&history->sightings).asker != asker;

	if (has_moved)
		vec_push(&history->sightings, (struct sighting){now, .asker = asker});
	vec_last(&history->sightings).last = now;
	while (history->sightings.items->last + ASKS_KEPT < now)
		vec_remove(&history->sightings, 0);
	history->moves = (u8)(history->moves << 1 | has_moved);
	if (!line)
		return;
	history->swaps = (u8)(history->swaps << 1 | (history->last_line && line != history->last_line));
	history->last_line = line;
	ask_lines_add(&history->lines, line);
}

bool ask_history_is_brisk(const struct ask_history *history)
{
	return __builtin_popcount(history->moves) >= BRISK;
}

/* Of two askers, the one whose line is on both stacks, and so is right in either case. */
static u32 common_asker(const struct profile *profile, u32 a, u32 b)
{
	if (holds(profile, asker_line(profile, b), asker_line(profile, a)))
		return b;
	return holds(profile, asker_line(profile, a), asker_line(profile, b)) ? a : ASKER_UNSURE;
}

u32 ask_history_by_readings(const struct ask_history *history, const struct profile *profile, u64 time,
                            bool runs_ahead)
{
	const struct sighting *all = history->sightings.items;
	size_t count = history->sightings.len;
	size_t after = vec_count_up_to(&history->sightings, first, time);
	size_t before = after;

	if (before && time <= all[before - 1].last && (!runs_ahead || all[before - 1].asker))
		return all[before - 1].asker;
	while (runs_ahead && before && !all[before - 1].asker)
		before--;
	while (runs_ahead && after < count && !all[after].asker)
		after++;

	u64 reach = runs_ahead ? ASKS_KEPT : ASKED_LATELY;
	u64 since = before ? time - MIN(all[before - 1].last, time) : UINT64_MAX;
	u64 until = after < count ? all[after].first - time : UINT64_MAX;
	u32 earlier = since < reach ? all[before - 1].asker : 0;
	u32 later = until < reach ? all[after].asker : 0;

	if (earlier == ASKER_SEVERAL || later == ASKER_SEVERAL)
		return ASKER_SEVERAL;
	if (earlier && later && earlier != later && !runs_ahead && MIN(since, until) > NEAR)
		return common_asker(profile, earlier, later);
	/* The next reading found it gone, and when readings are rare, another may have asked meanwhile. */
	if (!later && until < reach && !runs_ahead && since > READINGS_APART)
		return 0;
	return earlier && (!later || since < until) ? earlier : later;
}

/* A trail does not tell which pool a call is to, so only the lines that readings have tied to it count. */
static u32 asker_by_trails(const id_vec *lines, const struct ask_evidence *evidence, u64 time)
{
	bool has_unseen = false;
	u32 found = 0;

	if (time < evidence->missed_at + AFTER_A_MISS)
		return TRAIL_GAP;
	vec_for(trail, &evidence->trails->all) {
		u32 asker = trail_asker_at(trail, time);

		if (asker == TRAIL_GAP)
			return asker;

		u32 line = asker ? asker_line(evidence->profile, asker) : 0;

		if (!asker || !has_line(lines, line))
			has_unseen |= asker && !has_line(evidence->seen, line);
		else if (found && asker_line(evidence->profile, found) != line)
			return ASKER_SEVERAL;
		else
			found = asker;
	}
	return !found && has_unseen ? ASKER_UNSEEN : found;
}

u32 ask_history_at(const struct ask_history *history, const struct ask_evidence *evidence, u64 time)
{
	u32 read = ask_history_by_readings(history, evidence->profile, time, false);
	bool is_followed = evidence->trails->since && time >= evidence->trails->since;
	u32 trailed = is_followed ? asker_by_trails(&history->lines, evidence, time) : TRAIL_GAP;

	if (read == ASKER_SEVERAL)
		return read;
	/* Where workers are often replaced, none lives to be seen with every line. */
	if (!trailed && evidence->family)
		trailed = history->lines.len ? asker_by_trails(&evidence->family->lines, evidence, time)
		                             : ASKER_UNSEEN;
	if (trailed && trailed != TRAIL_GAP)
		return trailed;
	if (!read)
		return trailed && ask_history_is_brisk(history) ? ASKER_UNSURE : 0;

	int too_many =
	        is_followed && trailed && __builtin_popcount(evidence->misses) >= OVERRUN ? 1 : FLICKERING;

	return __builtin_popcount(history->swaps) >= too_many ? ASKER_UNSURE : read;
}
