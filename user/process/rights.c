#include "process/rights.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "process/procfs.h"

#define INITIAL_USER_NAMESPACE 0xeffffffd

/* Of "Uid:" and "Gid:", the fourth number is the one by which files are opened. */
static u32 id_for_files(char *numbers)
{
	for (int i = 0; i < 3; i++)
		strtoul(numbers, &numbers, 10);
	return (u32)strtoul(numbers, NULL, 10);
}

static void read_groups(char *numbers, struct rights *rights)
{
	while (numbers += strspn(numbers, "\t "), *numbers >= '0' && *numbers <= '9') {
		gid_t group = (gid_t)strtoul(numbers, &numbers, 10);

		if (rights->identity.group_count++ < RIGHTS_MAX_GROUPS)
			rights->groups[rights->group_count++] = group;
	}
}

/* Capabilities in another user namespace count only for files that belong to it. */
static bool has_initial_user_namespace(u32 pid)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/ns/user", pid);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino == INITIAL_USER_NAMESPACE
	                                : access("/proc/self/ns/user", F_OK) != 0;
}

static char *after(char *text, const char *key)
{
	char *found = text ? strstr(text, key) : NULL;

	return found ? found + strlen(key) : NULL;
}

bool rights_of_process(u32 pid, struct rights *rights)
{
	u32 thread = proc_live_thread(pid);
	SCOPED(mem_release) char *path = mem_format("/proc/%u/status", thread);
	SCOPED(mem_release) char *status = file_read(path, 1 << 20, NULL);
	char *uids = after(status, "\nUid:");
	char *gids = after(status, "\nGid:");
	char *groups = after(status, "\nGroups:");
	char *capabilities = after(status, "\nCapEff:");

	if (!uids || !gids || !groups || !capabilities)
		return false;
	*rights = (struct rights){
	        .identity = {.uid = id_for_files(uids), id_for_files(gids), .is_known = true}};
	read_groups(groups, rights);
	rights->identity.may_read_all =
	        strtoull(capabilities, NULL, 16) & CAPABILITIES_TO_READ && has_initial_user_namespace(thread);
	return true;
}

/* setfsuid() tells of no failure, but returns the id that it found. */
static bool set_ids(uid_t uid, gid_t gid)
{
	setfsgid(gid);
	setfsuid(uid);
	return (gid_t)setfsgid(gid) == gid && (uid_t)setfsuid(uid) == uid;
}

bool rights_call(const struct rights *rights, void (*run)(void *subject), void *subject)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct ours[2];
	gid_t groups[RIGHTS_MAX_GROUPS];
	int count = getgroups(RIGHTS_MAX_GROUPS, groups);
	bool has_same_groups = count == (int)rights->group_count &&
	                       memcmp(groups, rights->groups, rights->group_count * sizeof(gid_t)) == 0;

	/* libc's setgroups() would change every thread. */
	if (count < 0 || syscall(SYS_capget, &header, ours) != 0 ||
	    (!has_same_groups && syscall(SYS_setgroups, rights->group_count, rights->groups) != 0))
		return false;

	struct __user_cap_data_struct theirs[2] = {ours[0], ours[1]};

	theirs[0].effective &= rights->identity.may_read_all ? CAPABILITIES_TO_READ : 0;
	theirs[1].effective = 0;

	bool is_taken = set_ids(rights->identity.uid, rights->identity.gid) &&
	                syscall(SYS_capset, &header, theirs) == 0;

	if (is_taken)
		run(subject);
	set_ids(geteuid(), getegid());
	syscall(SYS_capset, &header, ours);
	if (!has_same_groups)
		syscall(SYS_setgroups, count, groups);
	return is_taken;
}
