/* A library whose work is done by two threads of its own, while the caller sleeps. */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#define WORKERS 2

void work(long milliseconds);
void work_alone(long milliseconds);

static sem_t jobs, done;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static long job_length;

static long used(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *serve(void *unused)
{
	while (sem_wait(&jobs) == 0) {
		for (long end = used() + job_length * 1000; used() < end;)
			for (volatile int i = 0; i < 20000; i++)
				continue;
		sem_post(&done);
	}
	return unused;
}

static void start(void)
{
	pthread_t thread;

	sem_init(&jobs, 0, 0);
	sem_init(&done, 0, 0);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&thread, NULL, serve, NULL);
}

void work_alone(long milliseconds)
{
	pthread_once(&once, start);
	job_length = milliseconds;
	for (int i = 0; i < WORKERS; i++)
		sem_post(&jobs);
}

void work(long milliseconds)
{
	work_alone(milliseconds);
	for (int i = 0; i < WORKERS; i++)
		sem_wait(&done);
}
