/*
 * A thread that does slow work, so that its owner never waits for it. One thread submits and takes. A job may
 * hang for good, on a file system that has stopped answering; neither the other jobs nor the owner's exit
 * wait for it then.
 */
#pragma once

#include "base/error.h"

#define JOB_QUEUE_MAX_THREADS 64

struct job {
	void (*run)(void *subject);
	void *subject; /* The job's own, until job_queue_take() gives it back. */
	u32 priority;  /* The lowest goes first. */
	bool is_last;  /* It frees the subject, so nothing is given back. */
};

struct job_queue;

int job_queue_start(struct job_queue **queue, struct error *error);
/* Drops the jobs that have not begun. Returns false if one is still under way, and so owns its subject.
 * Accepts NULL. */
bool job_queue_stop(struct job_queue *queue);

void job_queue_submit(struct job_queue *queue, struct job job);
/* The subject of a job that is done, or NULL. */
void *job_queue_take(struct job_queue *queue);
/* Call it now and then. If jobs have long been waiting behind one, they get another thread. */
void job_queue_unblock(struct job_queue *queue);
/* Returns whether so many jobs can run at once now. */
bool job_queue_widen(struct job_queue *queue, size_t threads);
/* Signalled as each job ends; meant for edge-triggered epoll. */
int job_queue_fd(const struct job_queue *queue);
