#include "tables/leaders.h"

#include <xxhash.h>

#include "base/text.h"
#include "tables/describe.h"
#include "tables/mine.h"

/* Reading a batch of this size holds the sampler up for some tens of milliseconds. */
#define BATCH_BYTES (4 << 20)
#define BATCH_TOTALS 20000
#define MOST_ROWS 4096

static void start_batch(struct leaders *leaders)
{
	leaders->batch = reading_new_dataset(&leaders->policy);
	copier_free(&leaders->copier);
	leaders->copier = (struct copier){.to = &leaders->batch->profile};
	leaders->threads.len = 0;
}

void leaders_init(struct leaders *leaders, const struct policy *policy)
{
	*leaders = (struct leaders){.policy = *policy};
	for (enum leader_kind kind = 0; kind < LEADER_KIND_COUNT; kind++)
		leaders->rows[kind] = HASHMAP(u64, struct leader);
	start_batch(leaders);
}

void leaders_free(struct leaders *leaders)
{
	copier_free(&leaders->copier);
	dataset_free(leaders->batch);
	free(leaders->batch);
	vec_free(&leaders->threads);
	for (enum leader_kind kind = 0; kind < LEADER_KIND_COUNT; kind++) {
		hashmap_for(struct leader, row, &leaders->rows[kind])
			free(row->label);
		hashmap_free(&leaders->rows[kind]);
	}
}

static int largest_first(const void *left, const void *right)
{
	const struct leader *a = left;
	const struct leader *b = right;

	return a->value != b->value ? COMPARE(b->value, a->value) : strcmp(a->label, b->label);
}

leader_vec leaders_ranked(const struct leaders *leaders, enum leader_kind kind)
{
	leader_vec rows = {0};

	hashmap_for(struct leader, row, &leaders->rows[kind])
		vec_push(&rows, *row);
	vec_sort(&rows, largest_first);
	return rows;
}

/* Makes room for a function that gets hot late. None of these has over 0.05% of the time so far. */
static void forget_lighter_half(struct leaders *leaders, enum leader_kind kind)
{
	leader_vec rows = leaders_ranked(leaders, kind);

	for (size_t i = rows.len / 2; i < rows.len; i++) {
		free(rows.items[i].label);
		hashmap_remove(&leaders->rows[kind], &rows.items[i].key);
	}
	vec_free(&rows);
}

static void add_row(struct leaders *leaders, enum leader_kind kind, struct mine_row from)
{
	const struct profile *profile = &leaders->batch->profile;

	if (!from.value)
		return;

	/* By text, since ids do not outlast the batch. */
	SCOPED(mem_release) char *text = profile_frame_text(profile, from.frame);
	u64 key = XXH3_64bits_withSeed(text, strlen(text), profile->frames.items[from.frame].first_line);
	struct leader *row = hashmap_put(&leaders->rows[kind], &key);

	row->key = key;
	row->value += from.value;
	if (from.value > row->best) {
		SCOPED(mem_release) char *name = describe_function(profile, from.frame);
		SCOPED(mem_release) char *place = describe_place(profile, from.hot_line);
		SCOPED(mem_release) char *call = describe_call(profile, from.call);

		free(row->label);
		row->best = from.value;
		row->label = mem_format(*place ? "%s (%s)" : "%s", name, place);
		if (from.call)
			text_append(&row->label, ", mostly in %s", call);
	}
	if (leaders->rows[kind].len > MOST_ROWS)
		forget_lighter_half(leaders, kind);
}

void leaders_flush(struct leaders *leaders)
{
	SCOPED(reading_free) struct reading reading;
	SCOPED(stats_free) struct stats stats;
	SCOPED(mine_free) struct mine mine;

	reading_take(&reading, leaders->batch, &leaders->policy);
	stats_init(&stats, &reading, (struct stats_options){.frames = reading.view.frames});
	mine_init(&mine, &stats);
	leaders->whole += stats.whole;
	leaders->idle += reading.idle.weight;
	vec_for(row, &mine.functions)
		add_row(leaders, LEADER_MINE, mine_at_hot_line(&mine, *row));
	vec_for(row, &stats.functions) {
		leaders->has_python |= reading.profile->frames.items[row->frame].kind == FRAME_PYTHON;
		add_row(leaders, row->is_python ? LEADER_PYTHON : LEADER_NATIVE,
		        (struct mine_row){
		                .frame = row->frame, .hot_line = row->hot_line, .value = row->self});
	}
	start_batch(leaders);
}

void leaders_add(struct leaders *leaders, const struct profile *source, const struct sample *sample)
{
	struct profile *profile = &leaders->batch->profile;
	struct copier *copier = &leaders->copier;
	struct sample copy = *sample;

	profile->info = source->info;
	profile->info.shown = leaders->batch->lens.shown;
	while (profile->streams.len < source->streams.len)
		vec_push(&profile->streams, source->streams.items[profile->streams.len]);
	if (copier->epoch != source->epoch)
		leaders->threads.len = 0;
	copier->from = source;
	copy.request = 0;
	copy.stack = copier_stack(copier, sample->stack);
	/* No row is charged with these. A waker matters only to --focus. */
	if ((sample->role == ROLE_WAKER && !*leaders->policy.view.focus.items) ||
	    (sample->role == ROLE_GIL_HOLDER && !profile_mode(source)->shows_holder))
		copy.role = copy.related = 0;
	copy.related = copier_stack(copier, copy.related);
	copy.labels = copier_labels(copier, sample->labels);
	vec_cover(&leaders->threads, sample->thread);
	if (!leaders->threads.items[sample->thread])
		leaders->threads.items[sample->thread] = copier_thread(copier, sample->thread);
	copy.thread = leaders->threads.items[sample->thread];
	dataset_add(leaders->batch, &copy);
	if (profile_size(profile) > BATCH_BYTES || leaders->batch->totals.len > BATCH_TOTALS)
		leaders_flush(leaders);
}
