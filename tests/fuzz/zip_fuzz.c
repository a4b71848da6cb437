/* A zipapp, from which source is read. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/zip.h"

#define LIMIT 4096

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(fd_release) int fd = memfd_create("zip", MFD_CLOEXEC);
	byte_vec bytes = {0};

	if (write(fd, data, size) == (ssize_t)size && zip_read(fd, "pkg/job.py", LIMIT, &bytes) == 0)
		assert(bytes.len <= LIMIT);
	vec_free(&bytes);
	return 0;
}
