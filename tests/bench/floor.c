/*
 * floor HZ: a cpu-clock event with an empty BPF program on each CPU, which is the least that sampling can
 * cost. floor TRACEPOINT: likewise for that. floor 0: turns the kernel's BPF run-time statistics on. All last
 * until the process is ended.
 */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int empty_program(enum bpf_prog_type type)
{
	const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};

	return bpf_prog_load(type, "floor", "Dual MIT/GPL", return_zero, 2, NULL);
}

static int attach_to_timer(long hz)
{
	int program = empty_program(BPF_PROG_TYPE_PERF_EVENT);
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
	                               .size = sizeof(attr),
	                               .sample_period = 1000000000 / hz,
	                               .exclude_idle = 1};

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
		if (ioctl((int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0), PERF_EVENT_IOC_SET_BPF,
		          program) != 0)
			return -1;
	return 0;
}

int main(int argc, char **argv)
{
	char *name = "";
	long hz = argc > 1 ? strtol(argv[1], &name, 10) : 0;
	int result = *name ? bpf_raw_tracepoint_open(name, empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT))
	             : hz  ? attach_to_timer(hz)
	                   : bpf_enable_stats(BPF_STATS_RUN_TIME);

	if (result < 0) {
		perror("floor");
		return 1;
	}
	return pause();
}
