/* A program of its own, since nothing may have used glibc's allocator before. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/job_queue.h"
#include "support.h"

#define QUEUES 2
#define TRIALS 100

static void meet(void *subject)
{
	atomic_int *arrived = subject;

	for (++*arrived; *arrived < QUEUES;)
		sched_yield();
}

static int end_jobs_together(void)
{
	struct job_queue *queues[QUEUES];
	struct error error;
	static atomic_int arrived;

	for (size_t i = 0; i < QUEUES; i++) {
		if (job_queue_start(&queues[i], &error))
			return 1;
		job_queue_submit(queues[i], (struct job){meet, &arrived, .is_last = true});
	}
	while (arrived < QUEUES)
		usleep(1000);
	for (size_t i = 0; i < QUEUES; i++)
		job_queue_stop(queues[i]);
	return 0;
}

/* ASan stands in for any allocator that replaces glibc's. */
TEST(first_jobs_may_end_together_under_another_allocator)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		pid_t child = fork();
		int status = -1;

		if (!child)
			_exit(end_jobs_together());
		waitpid(child, &status, 0);
		assert_int_equal(status, 0);
	}
}

RUN_TESTS(CASE(first_jobs_may_end_together_under_another_allocator))
