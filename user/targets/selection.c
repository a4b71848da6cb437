#include "targets/selection.h"

#include <stdio.h>
#include <unistd.h>

#include "base/hashmap.h"
#include "process/identity.h"
#include "process/procfs.h"

void selection_expand(const struct selection *selection, id_vec *pids)
{
	SCOPED(hashmap_free) struct hashmap chosen = HASHMAP(u32, bool);
	id_vec all = {0};
	id_vec parents = {0};

	vec_for(pid, &selection->pids) {
		if (!hashmap_find(&chosen, pid))
			vec_push(pids, *pid);
		hashmap_put(&chosen, pid);
	}
	if (!selection->no_children && selection->pids.len)
		proc_list("/proc", &all);
	vec_for(pid, &all) {
		struct proc_status status;

		vec_push(&parents, proc_status(*pid, &status) ? status.parent : 0);
	}
	/* Children mostly have higher numbers than their parents, so few rounds are needed. */
	for (size_t before = 0; before != pids->len;) {
		before = pids->len;
		for (size_t i = 0; i < all.len; i++) {
			if (!hashmap_find(&chosen, &parents.items[i]) ||
			    hashmap_find(&chosen, &all.items[i]) || all.items[i] == (u32)getpid())
				continue;
			hashmap_put(&chosen, &all.items[i]);
			vec_push(pids, all.items[i]);
		}
	}
	vec_free(&all);
	vec_free(&parents);
}

int selection_to_settings(const struct selection *selection, struct settings *settings, struct error *error)
{
	struct cgroup_id cgroup = {0};
	int result = selection->cgroup ? cgroup_resolve(selection->cgroup, &cgroup, error) : 0;

	settings->cgroup = cgroup.node;
	settings->cgroup_hierarchy = cgroup.hierarchy;
	settings->match_uid = selection->match_uid;
	settings->uid = selection->uid;
	settings->follow_children = selection->host_wide || !selection->no_children;
	settings->follow_all_execs = selection->host_wide;
	snprintf(settings->comm, sizeof(settings->comm), "%s", selection->comm ? selection->comm : "");
	return result;
}
