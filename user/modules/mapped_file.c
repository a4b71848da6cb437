#include "modules/mapped_file.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Only a file system without a disk of its own has a server to wait for. */
static bool call(struct guard *guard, u64 device, void (*run)(void *), void (*abandon)(void *), void *subject,
                 size_t size)
{
	if (!major(device) && device)
		return guard_call(guard, device, run, abandon, subject, size);
	run(subject);
	return true;
}

static void close_first_field(void *fd)
{
	fd_release(fd);
}

static u64 nanoseconds(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static struct module_key key_of(int fd, const struct code_region *region)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return (struct module_key){.device = region->device, .inode = region->inode};
	return (struct module_key){
	        .device = status.st_ctim.tv_nsec ? 0 : status.st_dev,
	        .inode = status.st_ino,
	        .size = (u64)status.st_size,
	        .modified = nanoseconds(status.st_mtim),
	        .changed = nanoseconds(status.st_ctim),
	};
}

struct opening {
	struct mapped_file file;
	u32 pid;
	struct code_region region;
	char path[PATH_MAX];
};

static void open_file(void *subject)
{
	struct opening *o = subject;

	o->region.path = o->path;
	o->file.fd = proc_open_mapped(o->pid, &o->region);
	o->file.error = o->file.fd < 0 ? errno : 0;
	o->file.key = key_of(o->file.fd, &o->region);
}

struct mapped_file mapped_file_open(struct guard *guard, u32 pid, const struct code_region *region)
{
	struct opening opening = {.file = {-1, ETIMEDOUT, key_of(-1, region)}, .pid = pid, .region = *region};

	snprintf(opening.path, sizeof(opening.path), "%s", region->path);
	call(guard, region->device, open_file, close_first_field, &opening, sizeof(opening));
	return opening.file;
}

struct parsing {
	struct image image;
	bool is_elf;
};

static void parse_file(void *subject)
{
	struct parsing *p = subject;

	p->is_elf = image_open(&p->image, p->image.fd);
}

static void drop_image(void *subject)
{
	image_close(&((struct parsing *)subject)->image);
}

bool mapped_file_parse(struct guard *guard, struct module *module, int fd)
{
	struct parsing parsing = {.image.fd = fd};

	module->has_stalled |= fd >= 0 && !call(guard, module->reported_device, parse_file, drop_image,
	                                        &parsing, sizeof(parsing));
	if (fd >= 0 && !module->has_stalled)
		module->image = parsing.image;
	return parsing.is_elf;
}

struct reading {
	int fd;
	off_t offset;
	ssize_t size;
	u8 bytes[MAPPED_FILE_MAX_READ];
};

static void read_file(void *subject)
{
	struct reading *r = subject;

	r->size = pread(r->fd, r->bytes, (size_t)r->size, r->offset);
}

size_t mapped_file_read(struct guard *guard, const struct module *module, u64 address, void *buffer,
                        size_t size)
{
	const Elf64_Phdr *segment = image_segment_at(&module->image, address);

	if (!segment)
		return 0;

	u64 into = address - segment->p_vaddr;
	struct reading reading = {
	        .fd = module->image.fd,
	        .offset = (off_t)(segment->p_offset + into),
	        .size = (ssize_t)MIN(MIN(size, sizeof(reading.bytes)), segment->p_filesz - into)};

	if (!call(guard, module->reported_device, read_file, NULL, &reading, sizeof(reading)) ||
	    reading.size <= 0)
		return 0;
	memcpy(buffer, reading.bytes, (size_t)reading.size);
	return (size_t)reading.size;
}

/* While its file system is known to hang, the descriptor is left open. */
void mapped_file_close(struct guard *guard, u64 device, int *fd)
{
	if (*fd >= 0)
		call(guard, device, close_first_field, NULL, fd, sizeof(*fd));
	*fd = -1;
}
