#include "process/identity.h"

#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

void cgroup_container_id(const char *path, char id[CONTAINER_ID_LENGTH + 1])
{
	id[0] = '\0';
	for (const char *at = path; *at;) {
		size_t length = strspn(at, "0123456789abcdef");
		/* conmon watches a container from outside it. */
		bool is_monitor = at - path >= 7 && strncmp(at - 7, "conmon-", 7) == 0;

		if (length == CONTAINER_ID_LENGTH && !is_monitor)
			snprintf(id, CONTAINER_ID_LENGTH + 1, "%.*s", CONTAINER_ID_LENGTH, at);
		at += MAX(length, 1);
	}
}

void cgroup_pod_uid(const char *path, char uid[POD_UID_LENGTH + 1])
{
	uid[0] = '\0';
	for (const char *at = path; (at = strstr(at, "pod"));) {
		bool starts_word = at > path && strchr("/-", at[-1]);
		size_t length = strspn(at += strlen("pod"), "0123456789abcdef-_");

		/* A static pod's is a hash, without the four dashes. */
		if (starts_word && (length == POD_UID_LENGTH || length == POD_UID_LENGTH - 4))
			snprintf(uid, POD_UID_LENGTH + 1, "%.*s", (int)length, at);
	}
	/* In the name of a systemd slice, a dash would start another level. */
	for (char *mark; (mark = strchr(uid, '_'));)
		*mark = '-';
}

char *cgroup_choose(const char *listing)
{
	SCOPED(mem_release) char *copy = mem_string(listing);
	const char *best = NULL;
	int best_rank = -1;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		char id[CONTAINER_ID_LENGTH + 1];
		const char *controllers = strchr(line, ':');
		const char *path = controllers ? strchr(controllers + 1, ':') : NULL;

		if (!path)
			continue;
		cgroup_container_id(path, id);

		int rank = 4 * (id[0] != '\0');

		if (text_starts_with(line, "0::"))
			rank += strcmp(path, ":/") == 0 ? 1 : 3;
		else if (text_starts_with(controllers, ":name=systemd:"))
			rank += 2;

		if (rank > best_rank) {
			best = path + 1;
			best_rank = rank;
		}
	}
	return best ? mem_string(best) : NULL;
}

char *cgroup_of_process(u32 pid)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/cgroup", pid);
	SCOPED(mem_release) char *listing = file_read(path, 65536, NULL);

	return listing ? cgroup_choose(listing) : NULL;
}

/* A v1 mount's options name its controllers, and /proc/self/cgroup gives their hierarchy's number. */
static u32 hierarchy_of(const struct mntent *mount)
{
	SCOPED(mem_release) char *listing = file_read("/proc/self/cgroup", 65536, NULL);

	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
		u32 number = (u32)strtoul(strsep(&line, ":"), NULL, 10);

		if (number && line && hasmntopt(mount, strsep(&line, ",:")))
			return number;
	}
	return 0;
}

static bool is_directory_on(const char *path, dev_t device, u64 *node)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_dev != device)
		return false;
	*node = status.st_ino;
	return true;
}

static bool search_mounts(const char *type, const char *path, struct cgroup_id *id)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	bool found = false;

	for (const struct mntent *mount; !found && mounts && (mount = getmntent(mounts));) {
		SCOPED(mem_release) char *full = mem_format("%s/%s", mount->mnt_dir, path);
		struct stat root;

		if (strcmp(mount->mnt_type, type) != 0 || stat(mount->mnt_dir, &root) != 0)
			continue;
		found = is_directory_on(path, root.st_dev, &id->node) ||
		        is_directory_on(full, root.st_dev, &id->node);
		id->hierarchy = strcmp(type, "cgroup") == 0 ? hierarchy_of(mount) : 0;
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

int cgroup_resolve(const char *path, struct cgroup_id *id, struct error *error)
{
	if (search_mounts("cgroup2", path, id) || search_mounts("cgroup", path, id))
		return 0;
	return FAIL(error, ENOENT, "%s is not a cgroup; give its directory, or a path from /proc/PID/cgroup",
	            path);
}

char *script_of_arguments(const char *arguments, size_t size)
{
	const char *end = arguments + size;

	/* An embedding program's arguments mean something else, and so do those of a retitled process. */
	if (!strstr(text_basename(arguments), "python") || strchr(text_basename(arguments), ' '))
		return NULL;
	for (const char *word = arguments + strlen(arguments) + 1; word < end; word += strlen(word) + 1) {
		const char *letter = word[0] == '-' && word[1] != '-' ? strpbrk(word, "cmWXQ") : NULL;
		const char *next = word + strlen(word) + 1;

		if (word[0] != '-')
			return mem_string(text_basename(word));
		if (!word[1] || (letter && *letter == 'c'))
			return NULL;
		if (letter && *letter == 'm')
			return letter[1] ? mem_string(letter + 1) : next < end ? mem_string(next) : NULL;
		if (((letter && !letter[1]) || strcmp(word, "--check-hash-based-pycs") == 0) && next < end)
			word = next;
	}
	return NULL;
}
