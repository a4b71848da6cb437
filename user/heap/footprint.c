#include "heap/footprint.h"

#include "base/files.h"
#include "process/procfs.h"

void footprint_read(struct footprint *footprint, u32 pid)
{
	u32 thread = proc_live_thread(pid);
	SCOPED(mem_release) char *path = mem_format("/proc/%u/smaps_rollup", thread);
	SCOPED(mem_release) char *text = file_read(path, 1 << 16, NULL);
	u64 *of = footprint->of;

	of[FOOTPRINT_RSS] = proc_bytes_after(text, "\nRss:");
	of[FOOTPRINT_NATIVE] = MIN(proc_bytes_after(text, "\nAnonymous:"), of[FOOTPRINT_RSS]);
	of[FOOTPRINT_FILES] = of[FOOTPRINT_RSS] - of[FOOTPRINT_NATIVE];
	/* Small objects are taken to be in memory, though they may be swapped out or part of the
	 * interpreter's file. */
	for (int kind = FOOTPRINT_OBJECTS; kind < FOOTPRINT_NATIVE; kind++) {
		of[kind] = MIN(of[kind], of[FOOTPRINT_NATIVE]);
		of[FOOTPRINT_NATIVE] -= of[kind];
	}
	of[FOOTPRINT_SHARED] =
	        proc_bytes_after(text, "\nShared_Clean:") + proc_bytes_after(text, "\nShared_Dirty:");
	of[FOOTPRINT_SWAPPED] = proc_bytes_after(text, "\nSwap:");
	of[FOOTPRINT_DESCRIPTORS] = proc_count_descriptors(thread, INT64_MAX);
	of[FOOTPRINT_THREADS] = (u64)MAX(proc_status_number(pid, "Threads", true), 0);
}
