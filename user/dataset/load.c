#include "dataset/load.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/input.h"
#include "capture/capture.h"
#include "capture/directory.h"
#include "dataset/listed.h"

/* A sample that waited for unwind tables, or a span that was still open, is in the next capture. */
#define LATENESS (2 * NS_PER_S)

static int choose_mode(void *context, const char *path, struct profile_info *info, struct error *error)
{
	struct dataset *dataset = context;
	const struct profile_info *earlier = &dataset->profile.info;
	const char *recorded = mode_info(info->mode)->name;
	enum profile_mode wanted = dataset->filter.has_mode ? dataset->filter.mode : info->mode;
	const char *name = mode_info(wanted)->name;

	if (!mode_gives(info->mode, wanted))
		return FAIL(error, EDOM,
		            "%s was recorded in %s mode, which cannot be read as %s; record with 'pyebpf "
		            "record --mode %s%s",
		            path, recorded, name, name,
		            wanted == MODE_WALL ? "'" : "', or with --mode wall to have every mode");
	if (wanted != info->mode && mode_info(wanted)->shows_holder && info->format == 1)
		return FAIL(error, EDOM,
		            "%s is from a release whose %s mode did not keep who held the GIL; record again "
		            "with 'pyebpf record --mode %s'",
		            path, recorded, name);
	if (dataset->text_format)
		return FAIL(error, EINVAL, "%s is a capture, and the files before it are %s; read them apart",
		            path, dataset->text_format);
	if (earlier->period && earlier->mode != wanted)
		return FAIL(error, EINVAL,
		            "%s was recorded in %s mode and the captures before it in %s mode; choose one "
		            "with --mode, or read them apart",
		            path, recorded, mode_info(earlier->mode)->name);
	/* Samples are counted, so those of the faster rate would weigh too much. */
	if (earlier->period && earlier->period != info->period && !mode_info(wanted)->is_timed &&
	    !dataset->is_history && !dataset_measure(dataset)->is_event)
		return FAIL(error, EINVAL,
		            "%s was sampled at %.0f Hz and the captures before it at %.0f Hz; read them "
		            "apart, or record "
		            "them with one -F",
		            path, 1e9 / (double)info->period, 1e9 / (double)earlier->period);
	vec_insert(&dataset->spans, vec_count_up_to(&dataset->spans, started, info->started),
	           (struct time_span){info->started, 0});
	dataset->recorded_mode = info->mode;
	info->mode = wanted;
	return 0;
}

int dataset_read(struct dataset *dataset, FILE *file, const char *path, struct error *error)
{
	struct profile_info *info = &dataset->profile.info;
	u64 latest = info->ended;

	/* The reader keeps only the latest end of all, so the others are set aside to learn this one's. */
	info->ended = 0;

	int result = capture_read(file, path, &dataset->profile,
	                          (struct capture_visitor){choose_mode, dataset_add, dataset}, error);

	vec_for(span, &dataset->spans)
		span->ended = span->ended ? span->ended : MAX(info->ended, span->started);
	info->ended = MAX(info->ended, latest);
	return result;
}

static char *path_of(const char *directory, u64 started, const char *suffix)
{
	SCOPED(mem_release) char *name = capture_file_name(started, suffix);

	return mem_format("%s/%s", directory, name);
}

static int load_one(struct dataset *dataset, const char *directory, struct capture_file which,
                    struct error *error)
{
	SCOPED(mem_release)
	char *path = path_of(directory, which.started, which.is_partial ? CAPTURE_PARTIAL : CAPTURE_FINISHED);
	int fd = file_open_regular(path);
	char magic[CAPTURE_MAGIC_SIZE];

	/* The agent may have finished or removed it since the listing. */
	if (fd < 0 && errno == ENOENT && which.is_partial) {
		free(path);
		path = path_of(directory, which.started, CAPTURE_FINISHED);
		fd = file_open_regular(path);
	}
	if (fd < 0 && errno == ENOENT)
		return 0;

	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	int result = 0;

	if (!file)
		return FAIL(error, errno, "cannot open %s: %s; run this as its owner, or with sudo", path,
		            strerror(errno));
	if (pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	    memcmp(magic, CAPTURE_MAGIC, sizeof(magic)) == 0)
		result = dataset_read(dataset, file, path, error);
	else if (!which.is_partial)
		notice_once("warning: %s is not a capture, and is left out", path);
	fclose(file);
	if (result != -EBADMSG)
		return result;
	notice_once("warning: %s", error->text);
	return 0;
}

static int fail_outside(const char *directory, const capture_file_vec *files, struct error *error)
{
	time_t ends[2] = {(time_t)(files->items[0].started / NS_PER_S),
	                  (time_t)(vec_last(files).started / NS_PER_S)};
	char shown[2][64];

	for (size_t i = 0; i < COUNT(ends); i++)
		strftime(shown[i], sizeof(shown[i]), "%FT%T%z", localtime_r(&ends[i], &(struct tm){0}));
	return FAIL(error, ENODATA,
	            "%s has no capture of that time; its first starts at %s and its last at %s, so change "
	            "--since or --until",
	            directory, shown[0], shown[1]);
}

/* Adds the captures that overlap the filter's `since` and `until`. A damaged one costs only a warning. */
static int load_directory(struct dataset *dataset, const char *directory, struct error *error)
{
	const struct filter *filter = &dataset->filter;
	const struct profile_info *info = &dataset->profile.info;
	capture_file_vec files = {0};
	struct error why_unfit;
	size_t unfit = 0;
	int result = capture_files_list(directory, &files, error);

	dataset->is_history = true;
	if (!result && !files.len)
		result = FAIL(
		        error, ENOENT,
		        "%s is a directory without the agent's captures; name a capture, or the --dir of "
		        "'pyebpf agent'",
		        directory);
	for (size_t i = 0; !result && i < files.len; i++) {
		if (filter->until && files.items[i].started >= filter->until + LATENESS)
			break;
		if (i + 1 == files.len || files.items[i + 1].started + NS_PER_MS > filter->since)
			result = load_one(dataset, directory, files.items[i], error);
		if (result == -EDOM) {
			unfit++;
			why_unfit = *error;
			result = 0;
		}
	}
	if (!result && unfit && !info->period)
		result = FAIL(error, EDOM, "%s", why_unfit.text);
	else if (!result && unfit)
		notice_once("warning: %zu of the captures cannot give that mode, and are left out: %s", unfit,
		            why_unfit.text);
	if (!result && (!info->period || info->ended <= filter->since ||
	                (filter->until && info->started >= filter->until)))
		result = fail_outside(directory, &files, error);
	vec_free(&files);
	return result;
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct sample *)a)->time, ((const struct sample *)b)->time);
}

static const char *remedy(int reason)
{
	if (reason == EBADMSG)
		return "its gzip compression is damaged, so copy it again";
	return reason == EACCES ? "only the user who recorded it may read it"
	                        : "make a capture with 'pyebpf record'";
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

static int load_file(struct dataset *dataset, const char *path, FILE *copy, struct error *error)
{
	SCOPED(mem_release)
	char *place = copy ? mem_format("/proc/self/fd/%d", fileno(copy)) : mem_string(path);
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = name_of(path);
	char start[INPUT_PEEK];

	if (is_stdin && isatty(STDIN_FILENO))
		return FAIL(error, EINVAL,
		            "standard input is a terminal; pipe a capture in, or name its file");

	FILE *file = input_open(place, start);

	if (!file)
		return FAIL(error, errno, "cannot open %s: %s; %s", name, strerror(errno), remedy(errno));

	/* The magic ends in CR LF, which a transfer as text changes. The capture's reader then refuses it. */
	bool is_capture = memcmp(start, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE - 2) == 0;
	int result = is_capture ? dataset_read(dataset, file, name, error)
	                        : listed_read(dataset, file, start, name, error);

	if (ferror(file) && result == -EBADMSG)
		result = FAIL(error, EBADMSG, "cannot read %s to its end; %s", name, remedy(EBADMSG));
	fclose(file);
	return result;
}

static int settle_stream(struct dataset *dataset, const char *path, struct error *error)
{
	struct profile *profile = &dataset->profile;
	bool is_there = lens_choose(&dataset->lens, profile);
	SCOPED(mem_release)
	char *names = mem_string(
	        !profile->streams.len || profile->streams.items->unit == UNIT_TIME ? STREAM_TIMER : "");

	profile->info.shown = dataset->lens.shown;
	profile->info.mode = dataset_measure(dataset)->is_event ? MODE_CPU : profile->info.mode;
	vec_for(stream, &profile->streams)
		if (stream->unit != UNIT_TIME && stream->shape == SHAPE_POINTS)
			text_append(&names, "%s%s", *names ? ", " : "", stream->name);
	if (is_there)
		return 0;
	return FAIL(error, ENOENT,
	            "%s has no event '%s', only %s; choose one of those, or record again with -e", path,
	            dataset->lens.event, names);
}

int dataset_load(struct dataset *dataset, struct inputs inputs, struct error *error)
{
	int result = 0;

	if (inputs.count > 1 && (dataset->filter.from || dataset->filter.to))
		return FAIL(error, EINVAL,
		            "--time counts from a capture's start, and %s is one of several; use --since and "
		            "--until",
		            inputs.paths[0]);
	for (size_t i = 0; !result && i < inputs.count; i++) {
		const char *path = inputs.paths[i];
		struct stat status;
		bool is_directory =
		        strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);

		result = is_directory
		                 ? load_directory(dataset, path, error)
		                 : load_file(dataset, path, inputs.copies ? inputs.copies[i] : NULL, error);
	}
	dataset_finish(dataset);
	if (!result && request_filter_is_set(&dataset->filter.requests) && !dataset->requests.are_recorded)
		result = FAIL(error, ENODATA,
		              "%s has no requests to choose from; record with --requests, under load",
		              name_of(inputs.paths[0]));
	vec_sort(&dataset->samples, by_time);
	levels_rank(&dataset->levels);
	if (!result && dataset->keeps_bins) {
		time_bins_start(&dataset->bins, dataset_start(dataset), dataset->profile.info.period);
		time_bins_cover(&dataset->bins, dataset_start(dataset), dataset_duration(dataset));
	}
	return result || dataset->text_format ? result : settle_stream(dataset, inputs.paths[0], error);
}

static int copy_stream(const char *path, FILE **copy, struct error *error)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	char chunk[1 << 16];

	*copy = file ? tmpfile() : NULL;
	for (size_t got; *copy && !ferror(*copy) && (got = fread(chunk, 1, sizeof(chunk), file));)
		fwrite(chunk, 1, got, *copy);

	int reason = !*copy || ferror(file) || fflush(*copy) || ferror(*copy) ? errno : 0;

	if (file && file != stdin)
		fclose(file);
	return reason ? FAIL(error, reason,
	                     "cannot copy %s to a temporary file: %s; save it, and name the file",
	                     name_of(path), strerror(reason))
	              : 0;
}

int inputs_keep(struct inputs *inputs, struct error *error)
{
	int result = 0;

	inputs->copies = mem_alloc(inputs->count, sizeof(FILE *));
	for (size_t i = 0; !result && i < inputs->count; i++) {
		const char *path = inputs->paths[i];
		struct stat status;

		if (strcmp(path, "-") == 0 ? !isatty(STDIN_FILENO)
		                           : stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
			result = copy_stream(path, &inputs->copies[i], error);
	}
	return result;
}

void inputs_release(struct inputs *inputs)
{
	for (size_t i = 0; inputs->copies && i < inputs->count; i++)
		if (inputs->copies[i])
			fclose(inputs->copies[i]);
	free(inputs->copies);
}

static int spare_input(const char *path, const struct output *output, struct error *error)
{
	capture_file_vec files = {0};
	int result = output_spare(output, path, error);

	if (!result)
		capture_files_list(path, &files, &(struct error){0});
	for (size_t i = 0; !result && i < files.len; i++) {
		SCOPED(mem_release)
		char *capture = path_of(path, files.items[i].started,
		                        files.items[i].is_partial ? CAPTURE_PARTIAL : CAPTURE_FINISHED);

		result = output_spare(output, capture, error);
	}
	vec_free(&files);
	return result;
}

int dataset_spare_input(struct inputs inputs, const struct output *output, struct error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < inputs.count; i++)
		result = spare_input(inputs.paths[i], output, error);
	return result;
}
