#include "capture/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#define NAME_FORMAT "pyebpf-%Y%m%dT%H%M%S"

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
