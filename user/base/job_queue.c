#include "base/job_queue.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/vec.h"

struct job_queue {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	VEC(struct job) waiting;
	VEC(void *) done;
	bool stopping;
	int event;
};

static bool next_job(struct job_queue *queue, struct job *job)
{
	size_t best = 0;

	pthread_mutex_lock(&queue->lock);
	while (!queue->waiting.len && !queue->stopping)
		pthread_cond_wait(&queue->wake, &queue->lock);

	bool found = !queue->stopping;

	for (size_t i = 1; i < queue->waiting.len; i++)
		if (queue->waiting.items[i].priority < queue->waiting.items[best].priority)
			best = i;
	if (found) {
		*job = queue->waiting.items[best];
		vec_remove(&queue->waiting, best);
	}
	pthread_mutex_unlock(&queue->lock);
	return found;
}

static void *work(void *context)
{
	struct job_queue *queue = context;

	/* Unlike the main thread's, this work comes in long stretches, and must not push the target aside. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), 0);
	for (struct job job; next_job(queue, &job);) {
		job.run(job.subject);
		if (job.is_last)
			continue;
		pthread_mutex_lock(&queue->lock);
		vec_push(&queue->done, job.subject);
		pthread_mutex_unlock(&queue->lock);
		eventfd_write(queue->event, 1);
		/* Parsing takes several times the memory that its results do. */
		malloc_trim(0);
	}
	return NULL;
}

int job_queue_start(struct job_queue **out, struct error *error)
{
	struct job_queue *queue = NEW(struct job_queue);

	*queue = (struct job_queue){
	        .lock = PTHREAD_MUTEX_INITIALIZER,
	        .wake = PTHREAD_COND_INITIALIZER,
	        .event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};

	int code = queue->event < 0 ? errno : pthread_create(&queue->thread, NULL, work, queue);

	if (code) {
		fd_release(&queue->event);
		free(queue);
		return FAIL(error, code, "cannot start a thread: %s; raise 'ulimit -u' and 'ulimit -n'",
		            strerror(code));
	}
	*out = queue;
	return 0;
}

void job_queue_stop(struct job_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_signal(&queue->wake);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	vec_for(job, &queue->waiting)
		if (job->is_last)
			job->run(job->subject);
	vec_free(&queue->waiting);
	vec_free(&queue->done);
	fd_release(&queue->event);
	free(queue);
}

void job_queue_submit(struct job_queue *queue, struct job job)
{
	pthread_mutex_lock(&queue->lock);
	vec_push(&queue->waiting, job);
	pthread_cond_signal(&queue->wake);
	pthread_mutex_unlock(&queue->lock);
}

void *job_queue_take(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	void *subject = queue->done.len ? queue->done.items[--queue->done.len] : NULL;

	pthread_mutex_unlock(&queue->lock);
	return subject;
}

int job_queue_fd(const struct job_queue *queue)
{
	return queue->event;
}
