#include "process/workload.h"

#include <glob.h>
#include <yajl/yajl_tree.h>

#include "base/files.h"
#include "base/text.h"
#include "process/identity.h"

/* What Kubernetes makes its random suffixes and hashes of. Without vowels, they spell no words. */
#define GENERATED "bcdfghjklmnpqrstvwxz2456789"
#define DIGITS "0123456789"
#define RANDOM_SUFFIX 5
#define LONGEST_POD_NAME 63
#define MAX_DOCKER_CONFIG (1U << 20)

/* Removes a last word of that alphabet and length, with its dash. */
static bool drop_word(char *name, const char *alphabet, size_t shortest, size_t longest)
{
	char *dash = strrchr(name, '-');
	size_t length = dash ? strlen(dash + 1) : 0;

	if (!dash || dash == name || length < shortest || length > longest ||
	    strspn(dash + 1, alphabet) < length)
		return false;
	*dash = '\0';
	return true;
}

/*
 * Pods are called DEPLOYMENT-HASH-RANDOM, CRONJOB-MINUTE-RANDOM, JOB-INDEX-RANDOM, DAEMONSET-RANDOM or
 * STATEFULSET-INDEX. What precedes RANDOM is cut short where the whole would be too long.
 */
static char *owner_of_pod(const char *pod)
{
	char *name = mem_string(pod);
	size_t length = strlen(name);

	if (length == LONGEST_POD_NAME && strspn(name + length - RANDOM_SUFFIX, GENERATED) == RANDOM_SUFFIX) {
		length -= RANDOM_SUFFIX;
		name[length - (name[length - 1] == '-')] = '\0';
		if (drop_word(name, GENERATED, 1, 10))
			return name;
	} else if (drop_word(name, GENERATED, RANDOM_SUFFIX, RANDOM_SUFFIX) &&
	           drop_word(name, GENERATED, 6, 10)) {
		return name;
	}
	drop_word(name, DIGITS, 1, 10);
	return name;
}

/* The kubelet keeps each pod's logs in a directory called NAMESPACE_NAME_UID. */
static struct workload ask_kubelet(const char *root, const char *uid)
{
	SCOPED(mem_release) char *pattern = mem_format("%s/var/log/pods/?*_?*_%s", root, uid);
	SCOPED(globfree) glob_t found = {0};
	struct workload workload = {0};

	if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
		return workload;
	workload.pod = mem_string(text_basename(found.gl_pathv[0]));
	*strrchr(workload.pod, '_') = '\0';
	*strchr(workload.pod, '_') = '/';
	workload.name = owner_of_pod(text_basename(workload.pod));
	return workload;
}

static const char *docker_setting(yajl_val config, const char *key, const char *inner)
{
	yajl_val value = yajl_tree_get(config, (const char *[]){"Config", key, inner, NULL}, yajl_t_string);

	return value && *value->u.string ? value->u.string : NULL;
}

/* "shop" of "registry:5000/team/shop:1.2". NULL if the image was given by its id. */
static char *name_of_image(const char *image)
{
	const char *name = text_basename(image);
	bool is_id = text_starts_with(image, "sha256:") ||
	             (strlen(image) >= 12 && !image[strspn(image, DIGITS "abcdef")]);

	return is_id ? NULL : mem_copy(name, strcspn(name, ":@"));
}

static char *ask_docker(const char *root, const char *id)
{
	SCOPED(mem_release)
	char *path = mem_format("%s/var/lib/docker/containers/%s/config.v2.json", root, id);
	SCOPED(mem_release) char *text = file_read(path, MAX_DOCKER_CONFIG, NULL);
	yajl_val config = text ? yajl_tree_parse(text, NULL, 0) : NULL;

	if (!config)
		return NULL;

	const char *compose = docker_setting(config, "Labels", "com.docker.compose.service");
	const char *service =
	        compose ? compose : docker_setting(config, "Labels", "com.docker.swarm.service.name");
	const char *image = docker_setting(config, "Image", NULL);
	char *name = service ? mem_string(service) : image ? name_of_image(image) : NULL;

	yajl_tree_free(config);
	return name;
}

struct workload workload_find(const char *root, const char *cgroup)
{
	char container[CONTAINER_ID_LENGTH + 1];
	char uid[POD_UID_LENGTH + 1];

	cgroup_container_id(cgroup, container);
	cgroup_pod_uid(cgroup, uid);
	if (*uid)
		return ask_kubelet(root, uid);
	return (struct workload){.name = *container ? ask_docker(root, container) : NULL};
}

void workload_free(struct workload *workload)
{
	free(workload->name);
	free(workload->pod);
}
