#include "base/guard.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "base/clock.h"

/* The ring holds about this much at the highest rates. */
#define PATIENCE (400 * NS_PER_MS)
#define MAX_STUCK 32

struct guard_thread {
	pthread_t thread;
	sem_t called;
	sem_t returned;
	u64 key;
	void (*run)(void *); /* NULL ends the thread. */
	void (*abandon)(void *);
	void *subject;
};

static void *serve(void *context)
{
	struct guard_thread *self = context;

	for (;;) {
		if (sem_wait(&self->called) != 0)
			continue;
		if (!self->run)
			return NULL;
		self->run(self->subject);
		sem_post(&self->returned);
	}
}

static struct guard_thread *start_thread(void)
{
	struct guard_thread *thread = NEW(struct guard_thread);

	sem_init(&thread->called, 0, 0);
	sem_init(&thread->returned, 0, 0);
	if (pthread_create(&thread->thread, NULL, serve, thread) == 0)
		return thread;
	free(thread);
	return NULL;
}

static void end_thread(struct guard_thread *thread)
{
	thread->run = NULL;
	sem_post(&thread->called);
	pthread_join(thread->thread, NULL);
	free(thread);
}

/* Ends the stuck threads that have come back, and returns whether one with this key has not. */
static bool is_stuck(struct guard *guard, u64 key)
{
	bool found = false;
	size_t kept = 0;

	vec_for(entry, &guard->stuck) {
		struct guard_thread *thread = *entry;

		if (sem_trywait(&thread->returned) != 0) {
			found |= thread->key == key;
			guard->stuck.items[kept++] = thread;
			continue;
		}
		if (thread->abandon)
			thread->abandon(thread->subject);
		free(thread->subject);
		end_thread(thread);
	}
	guard->stuck.len = kept;
	return found || kept == MAX_STUCK;
}

void guard_free(struct guard *guard)
{
	is_stuck(guard, 0);
	if (guard->ready)
		end_thread(guard->ready);
	vec_free(&guard->stuck);
	*guard = (struct guard){0};
}

bool guard_call(struct guard *guard, u64 key, void (*run)(void *), void (*abandon)(void *), void *subject,
                size_t size)
{
	struct timespec deadline = clock_spec(clock_read(CLOCK_MONOTONIC) + PATIENCE);

	if (is_stuck(guard, key))
		return false;

	struct guard_thread *thread = guard->ready = guard->ready ? guard->ready : start_thread();

	/* Without a thread to spare, a risk of waiting beats a certain loss. */
	if (!thread) {
		run(subject);
		return true;
	}
	thread->key = key;
	thread->run = run;
	thread->abandon = abandon;
	thread->subject = mem_copy(subject, size);
	sem_post(&thread->called);
	while (sem_clockwait(&thread->returned, CLOCK_MONOTONIC, &deadline) != 0) {
		if (errno == EINTR)
			continue;
		vec_push(&guard->stuck, thread);
		guard->ready = NULL;
		return false;
	}
	memcpy(subject, thread->subject, size);
	free(thread->subject);
	return true;
}
