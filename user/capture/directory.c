#include "capture/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"

#define NAME_FORMAT "pyebpf-%Y%m%dT%H%M%S"
/* A sample that waited for unwind tables, or a span that was still open, is in the next capture. */
#define LATENESS (2 * NS_PER_S)

char *capture_file_name(u64 started, const char *suffix)
{
	time_t seconds = (time_t)(started / NS_PER_S);
	struct tm utc;
	char stem[64];

	strftime(stem, sizeof(stem), NAME_FORMAT, gmtime_r(&seconds, &utc));
	return mem_format("%s.%03uZ%s", stem, (unsigned)(started % NS_PER_S / NS_PER_MS), suffix);
}

static bool parse_name(const char *name, struct capture_file *file)
{
	struct tm utc = {0};
	char *rest = strptime(name, NAME_FORMAT ".", &utc);

	if (!rest)
		return false;
	file->started = (u64)timegm(&utc) * NS_PER_S + strtoul(rest, &rest, 10) * NS_PER_MS;
	file->is_partial = strcmp(rest, "Z" CAPTURE_PARTIAL) == 0;

	/* strptime() is lenient, and the agent deletes what this accepts. */
	SCOPED(mem_release)
	char *exact = capture_file_name(file->started, file->is_partial ? CAPTURE_PARTIAL : CAPTURE_FINISHED);

	return strcmp(name, exact) == 0;
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct capture_file *)a)->started, ((const struct capture_file *)b)->started);
}

int capture_files_list(const char *directory, capture_file_vec *files, struct error *error)
{
	DIR *listing = opendir(directory);

	if (!listing)
		return FAIL(error, errno, "cannot list %s: %s; run this as its owner, or with sudo",
		            directory, strerror(errno));
	for (const struct dirent *entry; (entry = readdir(listing));) {
		struct capture_file file;
		struct stat status;

		if (parse_name(entry->d_name, &file) &&
		    fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode))
			vec_push(files, file);
	}
	closedir(listing);
	vec_sort(files, by_start);
	return 0;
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
		result = capture_read(file, path, &dataset->profile, dataset_add, dataset, error);
	else if (!which.is_partial)
		notice("warning: %s is not a capture, and is left out", path);
	fclose(file);
	if (result != -EBADMSG)
		return result;
	notice("warning: %s", error->text);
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

int series_load(struct dataset *dataset, const char *directory, struct error *error)
{
	const struct filter *filter = &dataset->filter;
	const struct profile_info *info = &dataset->profile.info;
	capture_file_vec files = {0};
	int result = capture_files_list(directory, &files, error);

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
	}
	if (!result && (!info->period || info->ended <= filter->since ||
	                (filter->until && info->started >= filter->until)))
		result = fail_outside(directory, &files, error);
	vec_free(&files);
	return result;
}
