#include "modules/loader.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

struct job {
	struct module *module;
	enum loader_job kind;
};

struct loader {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	VEC(struct job) waiting;
	VEC(struct module *) done;
	bool stopping;
	int event;
	int tables;
	struct py_version forced_version;
};

/* Probes first: until one is done, a process may be running Python unseen. */
static bool next_job(struct loader *loader, struct job *job)
{
	size_t best = 0;

	pthread_mutex_lock(&loader->lock);
	while (!loader->waiting.len && !loader->stopping)
		pthread_cond_wait(&loader->wake, &loader->lock);

	bool found = !loader->stopping;

	for (size_t i = 1; i < loader->waiting.len; i++)
		if (loader->waiting.items[i].kind < loader->waiting.items[best].kind)
			best = i;
	if (found) {
		*job = loader->waiting.items[best];
		vec_remove(&loader->waiting, best);
	}
	pthread_mutex_unlock(&loader->lock);
	return found;
}

static void *work(void *context)
{
	struct loader *loader = context;

	/* Unlike the main thread's, this work comes in long stretches, and must not push the target aside. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), 0);
	for (struct job job; next_job(loader, &job);) {
		if (job.kind == LOADER_FREE) {
			module_free(job.module, loader->tables);
			continue;
		}
		if (job.kind == LOADER_PROBE)
			module_probe(job.module, loader->forced_version);
		else
			module_load(job.module, loader->tables);
		pthread_mutex_lock(&loader->lock);
		vec_push(&loader->done, job.module);
		pthread_mutex_unlock(&loader->lock);
		eventfd_write(loader->event, 1);
		/* Parsing takes several times the memory that its results do. */
		malloc_trim(0);
	}
	return NULL;
}

int loader_start(struct loader **out, int tables, struct py_version forced_version, struct error *error)
{
	struct loader *loader = NEW(struct loader);

	*loader = (struct loader){
	        .lock = PTHREAD_MUTEX_INITIALIZER,
	        .wake = PTHREAD_COND_INITIALIZER,
	        .event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	        .tables = tables,
	        .forced_version = forced_version,
	};

	int code = loader->event < 0 ? errno : pthread_create(&loader->thread, NULL, work, loader);

	if (code) {
		fd_release(&loader->event);
		free(loader);
		return FAIL(error, code, "cannot start a thread: %s; raise 'ulimit -u' and 'ulimit -n'",
		            strerror(code));
	}
	*out = loader;
	return 0;
}

void loader_stop(struct loader *loader)
{
	if (!loader)
		return;
	pthread_mutex_lock(&loader->lock);
	loader->stopping = true;
	pthread_cond_signal(&loader->wake);
	pthread_mutex_unlock(&loader->lock);
	pthread_join(loader->thread, NULL);
	vec_for(job, &loader->waiting)
		if (job->kind == LOADER_FREE)
			module_free(job->module, -1);
	vec_free(&loader->waiting);
	vec_free(&loader->done);
	fd_release(&loader->event);
	free(loader);
}

void loader_submit(struct loader *loader, struct module *module, enum loader_job job)
{
	pthread_mutex_lock(&loader->lock);
	vec_push(&loader->waiting, (struct job){module, job});
	pthread_cond_signal(&loader->wake);
	pthread_mutex_unlock(&loader->lock);
}

struct module *loader_take(struct loader *loader)
{
	pthread_mutex_lock(&loader->lock);

	struct module *module = loader->done.len ? loader->done.items[--loader->done.len] : NULL;

	pthread_mutex_unlock(&loader->lock);
	return module;
}

int loader_fd(const struct loader *loader)
{
	return loader->event;
}
