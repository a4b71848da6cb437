#include "tables/sequence.h"

static void see(void *context, const struct dataset *dataset, const struct sample *sample)
{
	struct sequence *sequence = context;

	if (clues_add(&sequence->clues, &dataset->profile, sample))
		return;
	if (dataset->profile.streams.items[sample->stream].unit == UNIT_BYTES) {
		touches_add(&sequence->touches, dataset, sample);
		return;
	}
	stalls_add(&sequence->stalls, dataset, sample);
	cores_add(&sequence->cores, dataset, sample);
}

int sequence_load(struct sequence *sequence, struct reading *reading, struct inputs inputs,
                  struct policy policy, struct error *error)
{
	stalls_init(&sequence->stalls);
	cores_init(&sequence->cores);
	touches_init(&sequence->touches);
	clues_init(&sequence->clues);
	policy.watcher = (struct watcher){see, sequence};

	int result = reading_load(reading, inputs, &policy, error);

	if (result)
		return result;
	stalls_finish(&sequence->stalls, reading);
	cores_finish(&sequence->cores, reading);
	touches_finish(&sequence->touches, reading);
	return 0;
}

void sequence_free(struct sequence *sequence)
{
	stalls_free(&sequence->stalls);
	cores_free(&sequence->cores);
	touches_free(&sequence->touches);
	clues_free(&sequence->clues);
}
