#include "agent/history.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "capture/directory.h"

/* A file takes whole blocks of the disk. */
#define BLOCK 4096
/* Someone else may own the directory, so no link is followed and no FIFO waited for. */
#define CAREFULLY (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static char *ticket_name(u64 started, enum protocol_id id)
{
	SCOPED(mem_release) char *suffix = mem_format(".unsent-%s", protocol_get(id)->name);

	return capture_file_name(started, suffix);
}

/* The size of a file, or -1. */
static s64 size_of(const struct history *history, const char *name)
{
	struct stat status;

	return fstatat(history->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_size : -1;
}

static void give_to_invoker(int fd, const char *name)
{
	uid_t uid;
	gid_t gid;

	if (invoking_user(&uid, &gid) && fchown(fd, uid, gid) != 0)
		notice("%s stays root's: its file system refuses a change of owner", name);
}

static void remove_ticket(const struct history *history, u64 started, enum protocol_id id)
{
	SCOPED(mem_release) char *name = ticket_name(started, id);

	unlinkat(history->directory, name, 0);
}

static void remove_capture(const struct history *history, struct history_entry entry, const char *suffix)
{
	SCOPED(mem_release) char *name = capture_file_name(entry.started, suffix);

	for (u32 id = 0; id < PROTOCOL_COUNT; id++)
		if (entry.unsent >> id & 1)
			remove_ticket(history, entry.started, id);
	if (unlinkat(history->directory, name, 0) != 0 && errno != ENOENT)
		notice("cannot remove %s/%s: %s; remove it yourself", history->options->directory, name,
		       strerror(errno));
}

static void add_entry(struct history *history, struct history_entry entry)
{
	SCOPED(mem_release) char *name = capture_file_name(entry.started, CAPTURE_FINISHED);
	/* The clock may have been set back. */
	size_t position = vec_count_up_to(&history->entries, started, entry.started);

	entry.bytes = (u64)(size_of(history, name) + BLOCK - 1) / BLOCK * BLOCK;
	history->bytes += entry.bytes;
	vec_insert(&history->entries, position, entry);
}

void history_end(struct history *history, struct history_entry entry, bool keep)
{
	SCOPED(mem_release) char *partial = capture_file_name(entry.started, CAPTURE_PARTIAL);
	SCOPED(mem_release) char *finished = capture_file_name(entry.started, CAPTURE_FINISHED);

	if (keep && renameat(history->directory, partial, history->directory, finished) == 0) {
		add_entry(history, entry);
		return;
	}
	if (keep && history_is_gone(history))
		return;
	if (keep)
		notice("cannot rename %s/%s: %s; the agent takes it in at its next start",
		       history->options->directory, partial, strerror(errno));
	else
		remove_capture(history, entry, CAPTURE_PARTIAL);
}

static void take_in(struct history *history, struct capture_file file)
{
	SCOPED(mem_release) char *partial = capture_file_name(file.started, CAPTURE_PARTIAL);
	struct history_entry entry = {.started = file.started};

	for (u32 id = 0; id < PROTOCOL_COUNT; id++) {
		SCOPED(mem_release) char *ticket = ticket_name(file.started, id);

		entry.unsent |= (u32)(size_of(history, ticket) >= 0) << id;
	}
	if (file.is_partial)
		history_end(history, entry, size_of(history, partial) > 0);
	else
		add_entry(history, entry);
}

int history_open(struct history *history, const struct history_options *options, struct error *error)
{
	const char *path = options->directory;
	bool is_new = mkdir(path, 0700) == 0;
	capture_file_vec files = {0};

	*history = (struct history){.options = options, .directory = -1};
	if (is_new || errno == EEXIST)
		history->directory =
		        open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_new ? O_NOFOLLOW : 0));
	if (history->directory < 0 || faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
		return FAIL(error, errno,
		            "cannot keep the history in %s: %s; run with sudo, or choose another --dir", path,
		            strerror(errno));
	if (is_new)
		give_to_invoker(history->directory, path);
	if (flock(history->directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return FAIL(error, EBUSY, "another agent is using %s; stop it, or choose another --dir",
		            path);

	int result = capture_files_list(path, &files, error);

	vec_for(file, &files)
		take_in(history, *file);
	vec_free(&files);
	return result;
}

void history_close(struct history *history)
{
	fd_release(&history->directory);
	vec_free(&history->entries);
}

bool history_is_gone(const struct history *history)
{
	struct stat status;

	return fstat(history->directory, &status) != 0 || !status.st_nlink;
}

void history_recover(struct history *history)
{
	struct history fresh;
	struct error error;

	if (history_open(&fresh, history->options, &error)) {
		if (history->directory >= 0)
			notice("the history has been deleted, and samples are dropped for now: %s",
			       error.text);
		history_close(&fresh);
	} else {
		notice("%s was deleted, with the captures in it; going on in a new one",
		       history->options->directory);
	}
	for (u32 id = 0; id < PROTOCOL_COUNT; id++)
		fresh.expired[id] = history->expired[id] + history_count_unsent(history, id);
	history_close(history);
	*history = fresh;
}

int history_begin(struct history *history, struct history_entry *entry)
{
	entry->started -= entry->started % NS_PER_MS;

	SCOPED(mem_release) char *name = capture_file_name(entry->started, CAPTURE_PARTIAL);
	int fd = openat(history->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	give_to_invoker(fd, name);
	for (u32 id = 0; id < PROTOCOL_COUNT; id++) {
		SCOPED(mem_release) char *ticket = ticket_name(entry->started, id);

		if (entry->unsent >> id & 1 && mknodat(history->directory, ticket, S_IFREG | 0600, 0) != 0 &&
		    errno != EEXIST) {
			int code = errno;

			close(fd);
			remove_capture(history, *entry, CAPTURE_PARTIAL);
			return -code;
		}
	}
	return fd;
}

void history_prune(struct history *history, u64 now, const u64 sending[PROTOCOL_COUNT])
{
	const struct history_options *options = history->options;

	while (history->entries.len > 1) {
		struct history_entry oldest = history->entries.items[0];

		if (history->bytes <= options->keep_bytes &&
		    now - MIN(oldest.started, now) <= options->keep_time)
			break;
		/* The sender has its descriptor, so how that attempt ends decides what it counts as. */
		for (u32 id = 0; id < PROTOCOL_COUNT; id++)
			history->expired[id] += oldest.unsent >> id & 1 && sending[id] != oldest.started;
		remove_capture(history, oldest, CAPTURE_FINISHED);
		history->bytes -= oldest.bytes;
		vec_remove(&history->entries, 0);
	}
}

static u32 turn_of(const struct history_entry *entry, enum protocol_id id)
{
	return entry->failures[id] / 2;
}

static const struct history_entry *next_in_turn(const struct history *history, enum protocol_id id)
{
	const struct history_entry *next = NULL;

	vec_for(entry, &history->entries)
		if (entry->unsent >> id & 1 && (!next || turn_of(entry, id) < turn_of(next, id)))
			next = entry;
	return next;
}

void history_note_failure(struct history *history, enum protocol_id id, u64 started)
{
	vec_for(entry, &history->entries)
		entry->failures[id] += entry->started == started;
}

int history_next_unsent(struct history *history, enum protocol_id id, u64 *started, u32 *settled)
{
	for (const struct history_entry *entry; (entry = next_in_turn(history, id));) {
		SCOPED(mem_release) char *name = capture_file_name(entry->started, CAPTURE_FINISHED);
		SCOPED(mem_release) char *ticket = ticket_name(entry->started, id);
		s64 size = size_of(history, ticket);
		int fd = openat(history->directory, name, O_RDONLY | CAREFULLY);

		*started = entry->started;
		*settled = size > 0 ? (u32)size : 0;
		if (fd >= 0 || (errno != ENOENT && errno != ELOOP && errno != EACCES))
			return fd >= 0 ? fd : -errno;
		history->expired[id]++;
		history_mark_sent(history, id, entry->started);
	}
	return -ENOENT;
}

void history_note_settled(struct history *history, enum protocol_id id, u64 started, u32 settled)
{
	SCOPED(mem_release) char *name = ticket_name(started, id);
	SCOPED(fd_release) int fd = openat(history->directory, name, O_WRONLY | CAREFULLY);
	struct stat status;

	/* With a second name, it is somebody's file and not our ticket. */
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink == 1 && ftruncate(fd, settled) != 0)
		notice("cannot update %s: %s; a part of that capture may be sent twice", name,
		       strerror(errno));
}

static struct history_entry *find(const struct history *history, u64 started)
{
	size_t count = vec_count_up_to(&history->entries, started, started);

	return count && history->entries.items[count - 1].started == started
	               ? &history->entries.items[count - 1]
	               : NULL;
}

bool history_has(const struct history *history, u64 started)
{
	return find(history, started);
}

void history_mark_sent(struct history *history, enum protocol_id id, u64 started)
{
	struct history_entry *entry = find(history, started);

	if (entry)
		entry->unsent &= ~(1U << id);
	remove_ticket(history, started, id);
}

size_t history_count_unsent(const struct history *history, enum protocol_id id)
{
	size_t count = 0;

	vec_for(entry, &history->entries)
		count += entry->unsent >> id & 1;
	return count;
}
