#include "agent/delivery.h"

#include <sys/random.h>

#include "base/clock.h"
#include "capture/directory.h"

#define FIRST_BACKOFF NS_PER_S
#define LONGEST_BACKOFF (300 * NS_PER_S)
#define LONGEST_RETRY_AFTER 3600

int delivery_start(struct delivery *delivery, enum protocol_id id, const struct delivery_options *options,
                   struct error *error)
{
	SCOPED(endpoint_free) struct endpoint endpoint;
	int result = endpoint_init(&endpoint, id, options, error);

	*delivery = (struct delivery){.id = id};
	return result ? result : sender_start(&delivery->sender, &endpoint, error);
}

void delivery_stop(struct delivery *delivery)
{
	sender_stop(&delivery->sender);
	vec_free(&delivery->logged_statuses);
}

static const char *name_of(const struct delivery *delivery)
{
	return protocol_get(delivery->id)->name;
}

static void back_off(struct delivery *delivery, const struct send_report *report)
{
	u64 longest = MIN(FIRST_BACKOFF << MIN(delivery->failures, 16), LONGEST_BACKOFF);
	u64 asked = MIN(report->retry_after, LONGEST_RETRY_AFTER) * NS_PER_S;
	u64 chance;

	/* A fleet that lost its backend at one moment should not come back at one moment. */
	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) != sizeof(chance))
		chance = 0;
	delivery->retry_at = clock_read(CLOCK_MONOTONIC) + MAX(longest - chance % (longest / 2), asked);
	delivery->was_asked_to_wait = asked;
	delivery->sending = 0;
	if (delivery->failures++)
		return;
	if (report->status)
		notice("%s answered %u; captures wait on disk and are tried again. It said: %s",
		       name_of(delivery), report->status, report->text);
	else
		notice("cannot send to %s: %s; captures wait on disk and are tried again", name_of(delivery),
		       report->text);
}

static void log_refusal(struct delivery *delivery, const struct send_report *report)
{
	vec_for(status, &delivery->logged_statuses)
		if (*status == report->status)
			return;
	vec_push(&delivery->logged_statuses, report->status);
	notice("%s refused a capture with status %u; %s. More of these are only counted. It said: %s",
	       name_of(delivery), report->status,
	       report->status == 404 ? protocol_get(delivery->id)->not_found
	                             : "check its URL, headers and limits",
	       report->text);
}

static void settle_request(struct delivery *delivery, struct history *history,
                           const struct send_report *report)
{
	if (delivery->failures)
		notice("%s answers again", name_of(delivery));
	delivery->failures = 0;
	if (report->outcome == SEND_REFUSED) {
		delivery->refused_last = delivery->sending;
		log_refusal(delivery, report);
	}
	history_note_settled(history, delivery->id, delivery->sending, ++delivery->settled);
}

static void settle_capture(struct delivery *delivery, struct history *history,
                           const struct send_report *report)
{
	SCOPED(mem_release) char *name = capture_file_name(delivery->sending, CAPTURE_FINISHED);

	if (report->outcome == SEND_UNREADABLE)
		notice("%s is not sent to %s, and counts as refused: %s", name, name_of(delivery),
		       report->text);
	if (report->outcome == SEND_UNREADABLE || delivery->refused_last == delivery->sending)
		delivery->refused++;
	else
		delivery->delivered++;
	history_mark_sent(history, delivery->id, delivery->sending);
	delivery->sending = 0;
}

static void take_report(struct delivery *delivery, struct history *history, const struct send_report *report)
{
	if (report->outcome > SEND_FAILED) {
		settle_capture(delivery, history, report);
		return;
	}
	delivery->requests[report->outcome]++;
	if (report->outcome != SEND_FAILED) {
		settle_request(delivery, history, report);
		return;
	}
	history->expired[delivery->id] += !history_has(history, delivery->sending);
	history_note_failure(history, delivery->id, delivery->sending);
	back_off(delivery, report);
}

static void submit_next(struct delivery *delivery, struct history *history)
{
	u64 started = 0;
	SCOPED(fd_release)
	int capture = history_next_unsent(history, delivery->id, &started, &delivery->settled);
	struct send_report failure = {0};

	delivery->retry_at = 0;
	delivery->is_idle = capture == -ENOENT;
	if (delivery->is_idle)
		return;
	if (capture >= 0 && sender_submit(&delivery->sender, capture, delivery->settled)) {
		delivery->sending = started;
		return;
	}
	snprintf(failure.text, sizeof(failure.text), "cannot pass on a capture: %s",
	         strerror(capture < 0 ? -capture : errno));
	back_off(delivery, &failure);
}

int delivery_advance(struct delivery *delivery, struct history *history, struct error *error)
{
	bool was_sending = delivery->sending;
	struct send_report report;
	int result;

	while ((result = sender_receive(&delivery->sender, &report)) == 0)
		if (delivery->sending)
			take_report(delivery, history, &report);
	if (result != -EAGAIN)
		return FAIL(error, EPIPE, "the process that sends to %s has ended; start the agent again",
		            name_of(delivery));
	if (!delivery->sending && !delivery->is_idle && clock_read(CLOCK_MONOTONIC) >= delivery->retry_at)
		submit_next(delivery, history);
	return was_sending && !delivery->sending;
}

void delivery_hurry(struct delivery *delivery)
{
	if (!delivery->was_asked_to_wait)
		delivery->retry_at = 0;
}
