#include "agent/agent.h"

#include <poll.h>

#include "agent/metrics.h"
#include "base/clock.h"
#include "sampler/sampler.h"

/* What a kill can cost. Flushes and retries ride on the sampler's own wake-ups, one a second. */
#define FLUSH_INTERVAL (5 * NS_PER_S)
#define LAST_SEND (5 * NS_PER_S)
#define SMALLEST_CLOCK_STEP ((s64)NS_PER_S / 10)

struct agent {
	const struct agent_options *options;
	struct history history;
	struct recorder recorder;
	VEC(struct delivery) deliveries;
	struct sampler *sampler;
	char *metrics;
	bool metrics_fail;
	u64 clock_difference;
};

static void write_metrics(struct agent *a)
{
	int result = metrics_write(a->metrics, a->options->metrics, &a->recorder, a->deliveries.items,
	                           a->deliveries.len);

	if (result && !a->metrics_fail)
		notice("cannot write %s: %s; free some space, or choose another file with --metrics",
		       a->metrics, strerror(-result));
	a->metrics_fail = result;
}

static int advance_deliveries(struct agent *a, struct error *error)
{
	bool has_news = false;

	vec_for(delivery, &a->deliveries) {
		int result = delivery_advance(delivery, &a->history, error);

		if (result < 0)
			return result;
		has_news |= result;
	}
	if (has_news)
		write_metrics(a);
	return 0;
}

static void prune(struct agent *a, u64 now)
{
	u64 sending[PROTOCOL_COUNT] = {0};

	vec_for(delivery, &a->deliveries) {
		sending[delivery->id] = delivery->sending;
		delivery->is_idle = false;
	}
	history_prune(&a->history, now, sending);
}

static u64 clock_difference(void)
{
	return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_MONOTONIC);
}

/* How far the wall clock has jumped since the last call: it was set, or the host slept. It may wrap. */
static u64 clock_step(struct agent *a)
{
	u64 step = clock_difference() - a->clock_difference;

	/* The second reading rules out our being preempted between the two clocks. */
	if (llabs((s64)step) < SMALLEST_CLOCK_STEP ||
	    llabs((s64)(clock_difference() - a->clock_difference)) < SMALLEST_CLOCK_STEP)
		return 0;
	a->clock_difference += step;
	return step;
}

/* The sampler goes on meanwhile, so the next capture starts where this one ends. Returns that time. */
static u64 rotate(struct agent *a, u64 now)
{
	struct profile_info *info = &sampler_profile(a->sampler)->info;
	u64 step = clock_step(a);

	recorder_end(&a->recorder, now);
	if (history_is_gone(&a->history))
		history_recover(&a->history);
	prune(a, now);
	sampler_clear_profile(a->sampler);
	info->clock_offset += step;
	info->started = info->ended = now + step;
	recorder_begin(&a->recorder);
	write_metrics(a);
	return info->started;
}

static int sample(struct agent *a, int stop, struct error *error)
{
	u64 interval = a->options->interval;
	u64 now = sampler_profile(a->sampler)->info.started;
	u64 began = now;
	u64 flushed = now;
	int result = 0;

	while (!result && !sampler_targets_ended(a->sampler) &&
	       poll(&(struct pollfd){.fd = stop, .events = POLLIN}, 1, 0) <= 0) {
		if (now - began >= interval ||
		    (now - flushed >= FLUSH_INTERVAL && history_is_gone(&a->history))) {
			began = flushed = rotate(a, now);
		} else if (now - flushed >= FLUSH_INTERVAL) {
			recorder_flush(&a->recorder, now);
			flushed = now;
		}
		result = advance_deliveries(a, error);
		now = sampler_step(a->sampler, began + interval);
	}
	return result;
}

/* Sends until the queues are empty, a backend fails, or the time is up. The rest waits for the next start. */
static int send_last(struct agent *a, struct error *error)
{
	u64 deadline = clock_read(CLOCK_MONOTONIC) + LAST_SEND;

	vec_for(delivery, &a->deliveries)
		delivery_hurry(delivery);
	for (;;) {
		int result = advance_deliveries(a, error);
		u64 now = clock_read(CLOCK_MONOTONIC);
		struct pollfd busy[PROTOCOL_COUNT];
		nfds_t count = 0;

		vec_for(delivery, &a->deliveries)
			if (delivery->sending)
				busy[count++] =
				        (struct pollfd){.fd = delivery->sender.socket, .events = POLLIN};
		if (result || !count || now >= deadline)
			return result;
		poll(busy, count, (int)((deadline - now) / NS_PER_MS + 1));
	}
}

static int finish(struct agent *a, int result, struct error *error)
{
	u64 stopped = sampler_stop(a->sampler);

	if (sampler_targets_ended(a->sampler))
		notice("stopping, because the processes given with -p have ended (descendants that still "
		       "run: %zu); without -p the agent outlasts its targets",
		       sampler_count_living(a->sampler));
	recorder_end(&a->recorder, stopped);
	prune(a, stopped);
	result = result ? result : send_last(a, error);
	write_metrics(a);
	vec_for(delivery, &a->deliveries) {
		size_t unsent = history_count_unsent(&a->history, delivery->id);

		if (unsent)
			notice("captures that wait for the next start to go to %s: %zu",
			       protocol_get(delivery->id)->name, unsent);
	}
	return result;
}

static int start(struct agent *a, int stop, struct error *error)
{
	const struct agent_options *options = a->options;
	int result = 0;

	/* The senders first: they must inherit neither the lock, nor BPF's descriptors, nor our priority. */
	for (u32 id = 0; !result && id < PROTOCOL_COUNT; id++) {
		if (!options->delivery.urls[id])
			continue;
		a->recorder.protocols |= 1U << id;
		vec_push(&a->deliveries, (struct delivery){0});
		result = delivery_start(&vec_last(&a->deliveries), id, &options->delivery, error);
	}
	result = result ? result : history_open(&a->history, &options->history, error);
	a->clock_difference = clock_difference();
	result = result ? result
	                : sampler_open(&a->sampler, &options->sampler, recorder_add, &a->recorder, error);
	if (result)
		return result;
	a->recorder.profile = sampler_profile(a->sampler);
	sampler_watch(a->sampler, stop);
	vec_for(delivery, &a->deliveries)
		sampler_watch(a->sampler, delivery->sender.socket);
	result = sampler_start(a->sampler, error);
	if (result)
		return result;
	prune(a, a->recorder.profile->info.started);
	if (!a->recorder.has_begun)
		recorder_begin(&a->recorder);
	write_metrics(a);
	notice("sampling at %u Hz into %s", options->sampler.hz, options->history.directory);
	return 0;
}

int agent_run(const struct agent_options *options, int stop, struct error *error)
{
	struct agent a = {.options = options, .history.directory = -1, .recorder.history = &a.history};

	a.metrics = options->metrics ? mem_string(options->metrics)
	                             : mem_format("%s/pyebpf.prom", options->history.directory);

	int result = start(&a, stop, error);

	if (!result)
		result = finish(&a, sample(&a, stop, error), error);
	vec_for(delivery, &a.deliveries)
		delivery_stop(delivery);
	vec_free(&a.deliveries);
	recorder_free(&a.recorder);
	sampler_close(a.sampler);
	history_close(&a.history);
	free(a.metrics);
	return result;
}
