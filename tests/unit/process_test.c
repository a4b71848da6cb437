#include "support.h"

#include "modules/address_space.h"
#include "modules/module.h"
#include "process/identity.h"
#include "process/workload.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

/* Mappings without a file are joined where they meet. */
static struct module file;

TEST(every_address_is_found_as_of_every_time)
{
	enum {
		PAGES = 48,
		STEPS = 200
	};
	static u64 history[STEPS][PAGES];
	SCOPED(space_free) struct address_space space = {0};

	for (u64 time = 1; time < STEPS; time++) {
		u64 start = random_below(PAGES);
		u64 end = start + 1 + random_below(PAGES - start) / 3;

		assert_true(space_map(
		        &space,
		        (struct mapping){
		                .start = start, .end = end, .bias = time, .born = time, .module = &file}));
		for (u64 page = 0; page < PAGES; page++)
			history[time][page] = page >= start && page < end ? time : history[time - 1][page];
	}
	for (u64 from = 0; from < STEPS; from += STEPS / 2) {
		space_forget(&space, from);
		vec_for(retired, &space.retired)
			assert_true(retired->died >= from);
		for (u64 time = from; time < STEPS; time++) {
			for (u64 page = 0; page < PAGES; page++) {
				const struct mapping *found = space_find(&space, page, time);

				assert_int_equal(found ? found->bias : 0, history[time][page]);
			}
		}
	}
}

TEST(mapping_known_code_again_changes_nothing)
{
	SCOPED(space_free) struct address_space space = {0};

	space_map(&space, (struct mapping){.start = 10, .end = 20, .born = 1});
	space_map(&space, (struct mapping){.start = 12, .end = 14, .born = 2});
	assert_int_equal(space.live.len, 1);
	assert_int_equal(space.retired.len, 0);
}

TEST(a_space_has_a_limit)
{
	SCOPED(space_free) struct address_space space = {0};

	for (u64 i = 0; i <= SPACE_MAX_MAPPINGS; i++)
		assert_int_equal(
		        space_map(&space, (struct mapping){.start = i, .end = i + 1, .module = &file}),
		        i < SPACE_MAX_MAPPINGS);
	for (u64 i = 0; i <= SPACE_MAX_RETIRED; i++)
		space_unmap(&space, space.live.len - 1, i);
	assert_in_range(space.retired.len, SPACE_MAX_RETIRED / 2, SPACE_MAX_RETIRED);
	assert_int_equal(vec_last(&space.retired).died, SPACE_MAX_RETIRED);
}

TEST(container_ids_are_found_in_cgroup_paths)
{
	static const char *const cases[][2] = {
	        {"/docker/" ID, ID},
	        {"/system.slice/docker-" ID ".scope", ID},
	        {"/kubepods/burstable/pod2c48913c-b29f-11e7-9350-020000000000/" ID, ID},
	        {"/kubepods.slice/kubepods-pod2c48913c_b29f.slice/cri-containerd-" ID ".scope", ID},
	        {"/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID, ID},
	        {"/kubepods.slice/crio-" ID ".scope", ID},
	        {"/machine.slice/libpod-" ID ".scope/container", ID},
	        {"/docker/" OUTER "/docker/" ID, ID},
	        {"/machine.slice/libpod-conmon-" ID ".scope", ""},
	        {"/kubepods.slice/crio-conmon-" ID ".scope", ""},
	        {"/docker/" ID "0", ""},
	        {"/user.slice/user-1000.slice", ""},
	};
	char id[CONTAINER_ID_LENGTH + 1];

	for (size_t i = 0; i < COUNT(cases); i++) {
		cgroup_container_id(cases[i][0], id);
		assert_string_equal(id, cases[i][1]);
	}
}

TEST(the_unified_cgroup_wins_unless_another_shows_a_container)
{
	assert_made(cgroup_choose("3:cpu:/old\n0::/new:er\n"), "/new:er");
	assert_made(cgroup_choose("3:cpu:/docker/" ID "\n0::/\n"), "/docker/" ID);
	assert_made(cgroup_choose("garbage\n"), NULL);
}

TEST(under_cgroup_v1_the_service_is_in_systemds_hierarchy)
{
	assert_made(cgroup_choose("3:cpu:/\n1:name=systemd:/system.slice/a.service\n"),
	            "/system.slice/a.service");
	assert_made(cgroup_choose("1:name=systemd:/system.slice/a.service\n0::/\n"),
	            "/system.slice/a.service");
}

TEST(replicas_of_a_pod_share_a_name)
{
	static const char *const cases[][2] = {
	        {"shop-api-7d9f8b6c54-x2x9z", "shop-api"},
	        {"db-12", "db"},
	        {"log-agent-qw7rt", "log-agent"},
	        {"nightly-29012345-b2b2b", "nightly"},
	        {"just-a-pod", "just-a-pod"},
	        {"a-name-so-long-that-the-hash-of-its-pod-is-cut-short-7d9f8x2x9z",
	         "a-name-so-long-that-the-hash-of-its-pod-is-cut-short"},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		SCOPED(mem_release) char *pod = mem_format("prod/%s", cases[i][0]);
		SCOPED(mem_release)
		char *cgroup = mem_format(
		        i % 2 ? "/kubepods/burstable/pod%08zu-aaaa-bbbb-cccc-0123456789ab/" ID
		              : "/kubepods.slice/kubepods-pod%08zu_aaaa_bbbb_cccc_0123456789ab.slice/crio-" ID
		                ".scope",
		        i);

		assert_null(workload_find(scratch(), cgroup).name);
		shell("mkdir -p var/log/pods/prod_%s_%08zu-aaaa-bbbb-cccc-0123456789ab", cases[i][0], i);

		struct workload workload = workload_find(scratch(), cgroup);

		assert_made(workload.name, cases[i][1]);
		assert_made(workload.pod, pod);
	}
}

TEST(a_docker_container_is_named_for_its_service_or_image)
{
	static const char *const cases[][2] = {
	        {"{\"Config\":{\"Image\":\"x\",\"Labels\":{\"com.docker.compose.service\":\"web\"}}}", "web"},
	        {"{\"Config\":{\"Image\":\"registry:5000/team/shop:1.2\",\"Labels\":null}}", "shop"},
	        {"{\"Config\":{\"Image\":\"0123456789ab\"}}", NULL},
	        {"{\"Config\":", NULL},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		shell("d=var/lib/docker/containers/" ID "; mkdir -p $d; echo '%s' >$d/config.v2.json",
		      cases[i][0]);
		assert_made(workload_find(scratch(), "/system.slice/docker-" ID ".scope").name, cases[i][1]);
	}
}

TEST(only_the_script_is_taken_from_a_command_line)
{
	static const char *const cases[][2] = {
	        {"/usr/bin/python3|/srv/app.py|--password=x", "app.py"},
	        {"python|-u|-W|ignore|-X|dev|app.py", "app.py"},
	        {"python|-Wignore::DeprecationWarning|-Ximporttime|app.py", "app.py"},
	        {"python|--check-hash-based-pycs|never|app.py", "app.py"},
	        {"python|-m|http.server|80", "http.server"},
	        {"python|-Imvenv|secret", "venv"},
	        {"python|-c|secret", NULL},
	        {"python|-uc|secret", NULL},
	        {"python|-|secret", NULL},
	        {"python|-m", NULL},
	        {"python|-W", NULL},
	        {"python", NULL},
	        {"uwsgi|secret", NULL},
	        {"python: worker|secret", NULL},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		SCOPED(mem_release) char *arguments = mem_string(cases[i][0]);

		for (char *rest = arguments; rest;)
			strsep(&rest, "|");
		assert_made(script_of_arguments(arguments, strlen(cases[i][0]) + 1), cases[i][1]);
	}
}

RUN_TESTS(CASE(every_address_is_found_as_of_every_time), CASE(mapping_known_code_again_changes_nothing),
          CASE(a_space_has_a_limit), CASE(container_ids_are_found_in_cgroup_paths),
          CASE(the_unified_cgroup_wins_unless_another_shows_a_container),
          CASE(under_cgroup_v1_the_service_is_in_systemds_hierarchy), CASE(replicas_of_a_pod_share_a_name),
          CASE(a_docker_container_is_named_for_its_service_or_image),
          CASE(only_the_script_is_taken_from_a_command_line))
