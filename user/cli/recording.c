#include "cli/recording.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/claim.h"
#include "base/signals.h"
#include "base/text.h"
#include "capture/capture.h"
#include "cli/command.h"
#include "cli/output_name.h"
#include "cli/summary.h"
#include "process/launch.h"
#include "reading/native_lines.h"
#include "sampler/sampler.h"

#define FLUSH_INTERVAL (500 * NS_PER_MS)

struct recording {
	const struct recording_plan *plan;
	struct launch launch;
	struct sampler *sampler;
	struct claim claim;
	struct output capture;
	struct output exported;
	struct capture_writer *writer;
	struct summary summary;
	int signals;
	bool was_too_late; /* It had to end as soon as it began. */
};

static void take_sample(void *context, const struct sample *sample)
{
	struct recording *r = context;
	const struct profile_stream *stream = &sampler_profile(r->sampler)->streams.items[sample->stream];

	if (r->plan->gil_only && !sample->holds_gil && stream->shape != SHAPE_GAUGE &&
	    !stream_is(stream, STREAM_REQUESTS) && !stream_is(stream, STREAM_TRIPS))
		return;
	/* The writer needs the start time, and in the timed modes samples may come before the start returns.
	 */
	if (!r->writer)
		r->writer = capture_writer_new(sampler_profile(r->sampler), &r->capture);
	capture_write_sample(r->writer, sample);
	summary_add(&r->summary, sampler_profile(r->sampler), sample);
}

/* A format is written from a capture at the end. That lies beside it meanwhile, so a crash loses nothing. */
static int open_outputs(struct recording *r, struct error *error)
{
	const struct recording_plan *plan = r->plan;
	const char *directory = getenv("TMPDIR");

	if (!plan->format) {
		int result =
		        output_open(&r->capture, plan->output ? plan->output : CAPTURE_DEFAULT_PATH, error);

		if (!result && isatty(fileno(r->capture.file)))
			return FAIL(error, EINVAL,
			            "%s is a terminal, and a capture is not text; name a file with -o, or a "
			            "format with -f",
			            r->capture.path);
		if (!result && r->capture.is_stream && plan->conclude)
			return FAIL(
			        error, EINVAL,
			        "%s is no regular file, and the capture must be read again; name one with -o",
			        r->capture.path);
		if (result || r->capture.is_stream)
			return result;
		output_name_warn(r->capture.path);
		return claim_take(&r->claim, r->capture.path, error);
	}

	int result = output_open(&r->exported, plan->output, error);

	if (!result && !r->exported.is_stream)
		result = claim_take(&r->claim, plan->output, error);
	if (result)
		return result;

	SCOPED(mem_release)
	char *beside = r->exported.is_stream
	                       ? mem_format("%s/pyebpf-%d.data", directory ? directory : "/tmp", getpid())
	                       : mem_format("%s.partial.data", plan->output);

	return output_open(&r->capture, beside, error);
}

static bool targets_have_ended(const struct recording *r)
{
	bool follows_children = r->plan->duration || r->plan->waits_for_children;

	return sampler_targets_ended(r->sampler) && !(follows_children && sampler_count_living(r->sampler));
}

static int sample_until_done(struct recording *r, struct error *error)
{
	struct profile *profile = sampler_profile(r->sampler);
	u64 now = profile->info.started;
	u64 end = r->plan->duration ? now + r->plan->duration : UINT64_MAX;
	int result = 0;

	for (u64 next_flush = now; !result && now < end && !targets_have_ended(r);) {
		struct pollfd stops[] = {{.fd = r->signals, .events = POLLIN},
		                         {.fd = STDIN_FILENO, .events = POLLIN}};

		if (poll(stops, 1 + r->plan->is_controlled, 0) > 0)
			break;
		if (now >= next_flush) {
			next_flush = now + FLUSH_INTERVAL;
			result = capture_flush(r->writer, now, error);
			/* It would erase what a command has written to the terminal, such as a prompt. */
			if (!r->plan->command || !isatty(STDOUT_FILENO))
				summary_show_status(&r->summary, profile, now);
		}
		now = sampler_step(r->sampler, result ? now : MIN(next_flush, end));
	}
	r->was_too_late = now == profile->info.started && !r->plan->command;
	profile->info.ending = targets_have_ended(r) ? ENDING_TARGET
	                       : now >= end          ? ENDING_CLOCK
	                                             : ENDING_STOPPED;
	return result;
}

static const char *why_empty(const struct recording *r)
{
	const struct sampler_options *options = &r->plan->sampler;

	if (r->was_too_late)
		return sampler_profile(r->sampler)->info.ending == ENDING_TARGET
		               ? "the target ended before sampling began; start it as 'pyebpf record -- "
		                 "COMMAND'"
		               : "the recording was stopped before sampling began; give it a few seconds";
	if (options->selection.cgroup)
		return "no process in that cgroup was in a state that these options record, or it has no "
		       "Python; 'pyebpf ps' lists those in view";
	if (!sampler_has_time(options))
		return "the target had no such event while it was recorded";
	if (options->mode == MODE_GIL_WAIT)
		return "no thread waited for the GIL; --mode wall shows what they did wait for";
	if (options->mode != MODE_CPU || r->plan->gil_only)
		return "no selected thread was in a state that these options record";
	return "no tick found the target on a CPU, so it was idle or very brief; --mode wall or 'pyebpf "
	       "dump' shows what it waits for";
}

static void suggest_next(const struct recording *r)
{
	const char *path = r->plan->format ? r->exported.path : r->capture.path;
	SCOPED(mem_release) char *shown = text_printable(path, strlen(path));
	bool is_default = strcmp(path, CAPTURE_DEFAULT_PATH) == 0;
	const char *quote = strpbrk(shown, " \"$&()*;<>?\\`|") ? "'" : "";

	if (r->plan->format ? r->exported.is_stream : r->capture.is_stream)
		return;
	if (r->plan->format || r->plan->conclude)
		fprintf(stderr, "  wrote %s\n", shown);
	else
		fprintf(stderr, "  wrote %s; next: pyebpf report%s%s%s%s\n", shown, is_default ? "" : " ",
		        quote, is_default ? "" : shown, quote);
}

static void warn_of_survivors(const struct recording *r)
{
	size_t living = targets_have_ended(r) ? sampler_count_living(r->sampler) : 0;

	if (living)
		fprintf(stderr,
		        "  warning: the target has ended, but %zu of its descendants still run%s; add "
		        "--wait-children or -d to go on recording them\n",
		        living, living == 1 ? "s" : "");
}

static int finish(struct recording *r, int result, struct error *error)
{
	u64 stopped = sampler_stop(r->sampler);

	result = result ? result : capture_finish(r->writer, stopped, error);
	summary_clear_status(&r->summary);
	if (!result && r->plan->format) {
		result = format_export(r->plan->format,
		                       (struct inputs){(const char *[]){r->capture.path}, .count = 1},
		                       (struct policy){.view = r->plan->view}, false, &r->exported, error);
		if (!result)
			unlink(r->capture.path);
	}
	if (result && !r->capture.is_stream)
		notice("what was recorded is in %s", r->capture.path);
	if (result)
		return result;

	SCOPED(mem_release) char *miss = r->summary.samples ? NULL : sampler_why_none_selected(r->sampler);
	SCOPED(mem_release) char *shown = miss ? text_printable(miss, strlen(miss)) : NULL;

	summary_print(&r->summary, sampler_profile(r->sampler), shown ? shown : why_empty(r));
	warn_of_survivors(r);
	if (r->summary.samples && !sampler_saw_python(r->sampler) &&
	    !r->plan->sampler.selection.all_processes)
		fputs("  warning: the command is not Python and started none, so the stacks are native\n",
		      stderr);
	if (r->plan->sampler.native_lines)
		native_lines_warn(sampler_profile(r->sampler));
	suggest_next(r);
	return r->plan->conclude ? r->plan->conclude(r->plan->context, r->capture.path, error) : 0;
}

/* Sets *status if the command cannot be run. */
static int record(struct recording *r, int *status, struct error *error)
{
	int result = open_outputs(r, error);

	result = result ? result : sampler_open(&r->sampler, &r->plan->sampler, take_sample, r, error);
	result = result ? result : sampler_start(r->sampler, error);
	if (!result && r->plan->command && (result = launch_release(&r->launch, error)))
		*status = result == -ENOENT ? 127 : 126;
	if (result)
		return result;
	if (!r->writer)
		r->writer = capture_writer_new(sampler_profile(r->sampler), &r->capture);
	sampler_watch(r->sampler, r->signals);
	result = output_publish(&r->capture, true, error);
	if (!result && r->plan->is_controlled) {
		sampler_watch(r->sampler, STDIN_FILENO);
		dprintf(STDOUT_FILENO, "ready\n");
	}
	return result ? result : finish(r, sample_until_done(r, error), error);
}

/* We stand in for the command, so a signal that was meant for it, and reached only us, is passed on. */
static void await_command(struct recording *r, int *status)
{
	SCOPED(fd_release) int ended = (int)syscall(SYS_pidfd_open, r->launch.pid, 0);
	bool quiet = false;

	while (!launch_reap(&r->launch, status)) {
		bool from_terminal;
		int signal = signals_take(r->signals, &from_terminal);

		if (signal && !from_terminal)
			kill(r->launch.pid, signal);
		if (!signal && !quiet)
			notice("the recording has ended; waiting for %s, which still runs", r->launch.name);
		quiet = true;
		poll((struct pollfd[]){{.fd = r->signals, .events = POLLIN}, {.fd = ended, .events = POLLIN}},
		     2, 1000);
	}
}

int recording_run(struct recording_plan *plan)
{
	struct recording r = {.plan = plan, .launch.channel = -1};
	struct error error;
	int status = EXIT_OK;
	int result = plan->command ? launch_prepare(&r.launch, plan->command, &error) : 0;

	plan->sampler.selection.launched = (u32)r.launch.pid;

	SCOPED(mem_release)
	char *expanded =
	        plan->expands_output ? output_name_expand(plan->output, &plan->sampler.selection) : NULL;

	plan->output = expanded ? expanded : plan->output;
	r.signals = signals_open();
	summary_init(&r.summary, &plan->view);
	r.summary.is_brief = plan->conclude;
	r.summary.follows_requests = plan->sampler.requests.enabled;
	result = result ? result : record(&r, &status, &error);
	capture_writer_free(r.writer);
	sampler_close(r.sampler);
	output_close(&r.capture);
	output_close(&r.exported);
	claim_release(&r.claim);
	summary_free(&r.summary);
	vec_free(&plan->sampler.selection.pids);

	int own_status = command_status(result, &error);

	if (r.launch.pid && r.launch.channel < 0)
		await_command(&r, &status);
	launch_close(&r.launch);
	fd_release(&r.signals);
	return status ? status : own_status;
}
