#include "dataset/listed.h"

/* What formats that need a rate are told. It is py-spy's, and nearly ours. */
#define NOMINAL_PERIOD (10 * NS_PER_MS)

static const struct measure *const measures[] = {[LISTED_SAMPLES] = &measure_samples,
                                                 [LISTED_NANOSECONDS] = &measure_time,
                                                 [LISTED_EVENTS] = &measure_events,
                                                 [LISTED_BYTES] = &measure_bytes};

static int check_fit(const struct dataset *dataset, const struct stack_list *list, const char *path,
                     struct error *error)
{
	const struct filter *filter = &dataset->filter;
	const struct profile_info *info = &dataset->profile.info;

	if (!list->amounts.len)
		return FAIL(error, ENODATA,
		            "%s is %s without samples; record again while the program is busy", path,
		            list->format);
	if (filter->from || filter->to || filter->since || filter->until || filter->gil_only ||
	    (filter->has_mode && filter->mode != list->mode))
		return FAIL(error, EINVAL,
		            "%s is %s, which has no times, GIL or other modes to filter by; leave those "
		            "options out, or read the capture",
		            path, list->format);
	if (info->period && (dataset->measure != measures[list->unit] || info->mode != list->mode ||
	                     list->sum > LISTED_LARGEST_SUM - MIN(dataset->weight, LISTED_LARGEST_SUM)))
		return FAIL(error, EINVAL,
		            "%s is %s, and counts in another unit than the files before it; read them apart",
		            path, list->format);
	if (list->wanted && !list->has_measures && strcmp(list->wanted, STREAM_TIMER) != 0)
		return FAIL(error, ENOENT, "%s has no event '%s'; it is %s, so leave --event out", path,
		            list->wanted, list->format);
	return 0;
}

static void add_list(struct dataset *dataset, const struct stack_list *list)
{
	struct profile_info *info = &dataset->profile.info;
	bool has_length = list->duration && (!info->period || info->ended);

	*info = (struct profile_info){
	        .ended = has_length ? MIN(info->ended + list->duration, LISTED_LARGEST_SUM) : 0,
	        .period = list->period ? list->period : NOMINAL_PERIOD,
	        .mode = list->mode};
	dataset->text_format = list->format;
	dataset->measure = measures[list->unit];
	dataset->lacks_mode = !list->knows_mode;
	dataset->lacks_states |= !list->knows_states;
	if (dataset->measure->is_event) {
		info->shown.unit = list->unit == LISTED_BYTES ? UNIT_BYTES : UNIT_COUNT;
		snprintf(info->shown.name, sizeof(info->shown.name), "%s", list->event);
	}
	hashmap_for(struct listed_amount, amount, &list->amounts) {
		const struct listed_stack *stack = hashmap_key(&list->amounts, amount);
		bool are_samples = list->unit == LISTED_SAMPLES;

		dataset_add_timeless(
		        dataset,
		        (struct total){stack->thread, stack->stack, stack->related, .state = stack->state,
		                       .role = stack->role,
		                       .count = are_samples ? amount->value : amount->count,
		                       .weight = amount->value * (are_samples ? NOMINAL_PERIOD : 1)});
	}
}

int listed_read(struct dataset *dataset, FILE *file, const char start[INPUT_PEEK], const char *path,
                struct error *error)
{
	SCOPED(stack_list_free) struct stack_list list = STACK_LIST(&dataset->profile);

	list.wanted = dataset->lens.event;

	int result = foreign_read(&list, file, start, path, error);

	if (ferror(file))
		return FAIL(error, errno, "cannot read %s: %s; copy it again", path, strerror(errno));
	if (!result && list.unit == LISTED_SAMPLES && list.sum > LISTED_LARGEST_SUM / NOMINAL_PERIOD * 2)
		result = FAIL(error, EINVAL, "%s counts over 2^39 samples; check that its numbers are counts",
		              path);
	if (!list.knows_mode && dataset->filter.has_mode) {
		list.mode = dataset->filter.mode;
		list.knows_mode = true;
	}
	result = result ? result : check_fit(dataset, &list, path, error);
	if (!result)
		add_list(dataset, &list);
	return result;
}
