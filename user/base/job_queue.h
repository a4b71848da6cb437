/* A thread that does slow work, so that its owner never waits for it. One thread submits and takes. */
#pragma once

#include "base/error.h"

struct job {
	void (*run)(void *subject);
	void *subject; /* The job's own, until job_queue_take() gives it back. */
	u32 priority;  /* The lowest goes first. */
	bool is_last;  /* It frees the subject: it runs even if the queue stops, and nothing is given back. */
};

struct job_queue;

int job_queue_start(struct job_queue **queue, struct error *error);
/* Waits for the job under way, and drops those that have not begun. Accepts NULL. */
void job_queue_stop(struct job_queue *queue);

void job_queue_submit(struct job_queue *queue, struct job job);
/* The subject of a job that is done, or NULL. */
void *job_queue_take(struct job_queue *queue);
/* Signalled as each job ends; meant for edge-triggered epoll. */
int job_queue_fd(const struct job_queue *queue);
