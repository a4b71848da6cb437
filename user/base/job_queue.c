#include "base/job_queue.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/vec.h"

#define MAX_UNBLOCKING 8
#define LONG_JOB NS_PER_S
#define WAIT_AT_STOP (50 * NS_PER_MS)
#define BRIEF_JOB (5 * NS_PER_MS)

struct job_queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct job) waiting;
	VEC(void *) done;
	pthread_t threads[JOB_QUEUE_MAX_THREADS];
	size_t thread_count;
	size_t busy;
	u64 last_begun;
	bool stopping;
	int event;
};

static bool has_left_a_job;

/* LeakSanitizer asks this. A job that is left to the exit keeps its memory, and may not be stoppable. */
int __lsan_is_turned_off(void); // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

int __lsan_is_turned_off(void) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
	return has_left_a_job;
}

/* Called with the lock held. */
static bool next_job(struct job_queue *queue, struct job *job)
{
	size_t best = 0;

	while (!queue->waiting.len && !queue->stopping)
		pthread_cond_wait(&queue->changed, &queue->lock);
	if (queue->stopping)
		return false;
	for (size_t i = 1; i < queue->waiting.len; i++)
		if (queue->waiting.items[i].priority < queue->waiting.items[best].priority)
			best = i;
	*job = queue->waiting.items[best];
	vec_remove(&queue->waiting, best);
	queue->last_begun = clock_read(CLOCK_MONOTONIC);
	return true;
}

static void *work(void *context)
{
	struct job_queue *queue = context;

	/* Unlike the main thread's, this work comes in long stretches, and must not push the target aside. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), 0);
	pthread_mutex_lock(&queue->lock);
	for (struct job job; next_job(queue, &job); queue->busy--) {
		queue->busy++;
		pthread_mutex_unlock(&queue->lock);

		u64 began = clock_read(CLOCK_MONOTONIC);

		job.run(job.subject);
		if (!job.is_last) {
			pthread_mutex_lock(&queue->lock);
			vec_push(&queue->done, job.subject);
			pthread_mutex_unlock(&queue->lock);
			eventfd_write(queue->event, 1);
		}
		/* Parsing takes several times the memory that its results do. A brief job's is soon used
		 * again. */
		if (job.is_last || clock_read(CLOCK_MONOTONIC) - began > BRIEF_JOB)
			malloc_trim(0);
		pthread_mutex_lock(&queue->lock);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

static int add_thread(struct job_queue *queue)
{
	int code = pthread_create(&queue->threads[queue->thread_count], NULL, work, queue);

	queue->thread_count += !code;
	return code;
}

int job_queue_start(struct job_queue **out, struct error *error)
{
	struct job_queue *queue = NEW(struct job_queue);

	*queue = (struct job_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
	                            .changed = PTHREAD_COND_INITIALIZER,
	                            .event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

	/* Under another allocator this is glibc's first use, which aborts at exit if two threads make it. */
	malloc_trim(0);

	int code = queue->event < 0 ? errno : add_thread(queue);

	if (code) {
		fd_release(&queue->event);
		free(queue);
		return FAIL(error, code, "cannot start a thread: %s; raise 'ulimit -%c'", strerror(code),
		            code == EMFILE ? 'n' : 'u');
	}
	*out = queue;
	return 0;
}

bool job_queue_stop(struct job_queue *queue)
{
	u64 deadline = clock_read(CLOCK_REALTIME) + WAIT_AT_STOP;

	if (!queue)
		return true;
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;

	bool is_idle = !queue->busy;

	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	for (size_t i = 0; i < queue->thread_count; i++)
		if (pthread_timedjoin_np(queue->threads[i], NULL,
		                         is_idle ? NULL : (struct timespec[]){clock_spec(deadline)}) != 0) {
			has_left_a_job = true;
			return false;
		}
	vec_free(&queue->waiting);
	vec_free(&queue->done);
	fd_release(&queue->event);
	free(queue);
	return true;
}

void job_queue_submit(struct job_queue *queue, struct job job)
{
	pthread_mutex_lock(&queue->lock);
	vec_push(&queue->waiting, job);
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

void *job_queue_take(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	void *subject = queue->done.len ? queue->done.items[--queue->done.len] : NULL;

	pthread_mutex_unlock(&queue->lock);
	return subject;
}

void job_queue_unblock(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	if (queue->waiting.len && queue->busy == queue->thread_count &&
	    queue->thread_count < MAX_UNBLOCKING &&
	    clock_read(CLOCK_MONOTONIC) > queue->last_begun + LONG_JOB)
		add_thread(queue);
	pthread_mutex_unlock(&queue->lock);
}

bool job_queue_widen(struct job_queue *queue, size_t threads)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->thread_count < MIN(threads, JOB_QUEUE_MAX_THREADS) && !add_thread(queue))
		continue;

	bool has_enough = queue->thread_count >= threads;

	pthread_mutex_unlock(&queue->lock);
	return has_enough;
}

int job_queue_fd(const struct job_queue *queue)
{
	return queue->event;
}
