#include "agent/labels.h"

#include <ctype.h>

#include "base/text.h"
#include "process/identity.h"

/* Within Pyroscope's default limits, with room for the labels that we and the server add. */
#define MAX_GIVEN 16
#define MAX_NAME 128
#define MAX_VALUE 1024

enum {
	SERVICE,
	HOST,
	CONTAINER,
	PID,
	PYTHON,
	NAMESPACE,
	POD,
	POD_UID,
	STANDARD_COUNT
};

static const struct {
	const char *name;
	const char *attribute;
} standard[STANDARD_COUNT] = {
        [SERVICE] = {"service_name", "service.name"},
        [HOST] = {"host", "host.name"},
        [CONTAINER] = {"container_id", "container.id"},
        [PID] = {"pid", "process.pid"},
        [PYTHON] = {"python_version", "process.runtime.version"},
        [NAMESPACE] = {"k8s_namespace_name", "k8s.namespace.name"},
        [POD] = {"k8s_pod_name", "k8s.pod.name"},
        [POD_UID] = {"k8s_pod_uid", "k8s.pod.uid"},
};

void label_vec_free(label_vec *labels)
{
	vec_for(label, labels) {
		free(label->name);
		free(label->attribute);
		free(label->value);
	}
	vec_free(labels);
}

static void add(label_vec *labels, const char *name, const char *attribute, const char *value)
{
	size_t size = MIN(strlen(value), MAX_VALUE);

	while (size && ((u8)value[size] & 0xc0) == 0x80)
		size--;
	vec_push(labels, (struct label){mem_string(name), mem_string(attribute), mem_copy(value, size)});
}

bool labels_has(const label_vec *labels, const char *name)
{
	vec_for(label, labels)
		if (strcmp(label->name, name) == 0)
			return true;
	return false;
}

int labels_parse(label_vec *labels, const char *text, struct error *error)
{
	size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.");

	if (text[size] != '=' || !isalpha((u8)text[0]) || size > MAX_NAME)
		return FAIL(
		        error, EINVAL,
		        "--label takes KEY=VALUE, where KEY is a letter and then up to %d letters, digits, "
		        "'_' or '.', not '%s'",
		        MAX_NAME - 1, text);

	SCOPED(mem_release) char *key = mem_copy(text, size);
	SCOPED(mem_release) char *plain = mem_copy(text, size);
	SCOPED(mem_release) char *value = text_printable(text + size + 1, strlen(text + size + 1));
	const char *name = plain;
	const char *attribute = key;

	for (char *dot; (dot = strchr(plain, '.'));)
		*dot = '_';
	for (size_t i = 0; i < COUNT(standard); i++) {
		if (strcmp(plain, standard[i].name) == 0 || strcmp(key, standard[i].attribute) == 0) {
			name = standard[i].name;
			attribute = standard[i].attribute;
		}
	}
	if (labels_has(labels, name))
		return FAIL(error, EINVAL, "--label %s is given twice; keep one", name);
	if (strlen(value) > MAX_VALUE || labels->len == MAX_GIVEN)
		return FAIL(error, EINVAL, "--label %s is too much; give at most %d labels of %d bytes each",
		            key, MAX_GIVEN, MAX_VALUE);
	if (!*value && name == standard[SERVICE].name)
		return FAIL(error, EINVAL, "--label %s is empty, and backends need a service; give a name",
		            key);
	add(labels, name, attribute, value);
	return 0;
}

/* The innermost service in a cgroup's path, or NULL. A user's manager holds all that the user starts. */
static char *unit_of(const char *cgroup)
{
	SCOPED(mem_release) char *path = mem_string(cgroup);

	for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
		const char *name = slash + 1;

		if (text_ends_with(name, ".service") && name[0] != '.' && !text_starts_with(name, "user@"))
			return mem_copy(name, strlen(name) - strlen(".service"));
	}
	return NULL;
}

static char *service_of(const struct profile *profile, const struct profile_process *process)
{
	const char *container = profile_string(profile, process->container);
	const char *cgroup = profile_string(profile, process->cgroup);
	const char *inside = *container ? strstr(cgroup, container) : cgroup;
	/* A unit above a container is the runtime's. */
	char *unit = inside ? unit_of(inside) : NULL;
	u32 name = process->workload ? process->workload : process->script ? process->script : process->name;

	if (unit)
		return unit;
	return mem_string(name ? profile_string(profile, name) : "unknown_service");
}

label_vec labels_of_process(const struct profile *profile, u32 id, const label_vec *given)
{
	const struct profile_process *process = &profile->processes.items[id];
	SCOPED(mem_release) char *service = service_of(profile, process);
	SCOPED(mem_release) char *pid = mem_format("%u", process->pid);
	const char *pod = profile_string(profile, process->pod);
	SCOPED(mem_release) char *namespace = mem_copy(pod, strcspn(pod, "/"));
	char uid[POD_UID_LENGTH + 1];

	cgroup_pod_uid(profile_string(profile, process->cgroup), uid);

	const char *values[STANDARD_COUNT] = {[SERVICE] = service,
	                                      [HOST] = profile->info.host,
	                                      [CONTAINER] = profile_string(profile, process->container),
	                                      [PID] = pid,
	                                      [PYTHON] = profile_string(profile, process->python),
	                                      [NAMESPACE] = namespace,
	                                      [POD] = text_basename(pod),
	                                      [POD_UID] = uid};
	label_vec labels = {0};

	for (size_t i = 0; i < COUNT(standard); i++)
		if (*values[i] && !labels_has(given, standard[i].name))
			add(&labels, standard[i].name, standard[i].attribute, values[i]);
	vec_for(label, given)
		if (*label->value)
			add(&labels, label->name, label->attribute, label->value);
	return labels;
}
