#include "support.h"

#include "kernel/usercopy_bug.h"

#define AFFECTS(...) usercopy_bug_affects(&(struct kernel_identity){__VA_ARGS__})

TEST(upstream_releases)
{
	static const char *const safe[] = {"5.15.160", "5.18.19", "6.1.36", "6.1.140-x",
	                                   "6.3.10",   "6.4",     "6.12.1", "7.0.0"};
	static const char *const affected[] = {"5.19",   "5.19.17", "6.0.19", "6.1.0-rc1",
	                                       "6.1.35", "6.2.16",  "6.3.9"};

	for (size_t i = 0; i < COUNT(safe); i++)
		assert_false(AFFECTS(.release = safe[i], .version = "#1 SMP"));
	for (size_t i = 0; i < COUNT(affected); i++)
		assert_true(AFFECTS(.release = affected[i], .version = "#1 SMP"));
}

TEST(debian_states_its_patch_level_in_the_version)
{
	assert_true(
	        AFFECTS("6.1.0-9-amd64", .version = "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
	assert_false(
	        AFFECTS("6.1.0-10-amd64", .version = "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"));
	assert_true(AFFECTS("6.1.0-9-amd64", .version = "#1 SMP Debian 12.2.0"));
}

TEST(ubuntu_states_it_in_the_signature)
{
	assert_true(AFFECTS("6.2.0-39-generic", "#40-Ubuntu",
	                    .signature = "Ubuntu 6.2.0-39.40-generic 6.2.16\n"));
	assert_true(
	        AFFECTS("6.1.0-1015-oem", "#15-Ubuntu", .signature = "Ubuntu 6.1.0-1015.15-oem 6.1.29\n"));
	assert_false(
	        AFFECTS("6.1.0-1036-oem", "#36-Ubuntu", .signature = "Ubuntu 6.1.0-1036.36-oem 6.1.78\n"));
}

TEST(the_check_must_be_built_in)
{
	assert_true(AFFECTS("6.2.0", "", .config = "#\nCONFIG_HARDENED_USERCOPY=y\n"));
	assert_false(AFFECTS("6.2.0", "", .config = "#\n# CONFIG_HARDENED_USERCOPY is not set\n"));
}

TEST(the_last_boot_option_counts)
{
	assert_false(AFFECTS("6.2.0", "", .command_line = "ro hardened_usercopy=off quiet"));
	assert_false(AFFECTS("6.2.0", "", .command_line = "hardened_usercopy=0"));
	assert_true(AFFECTS("6.2.0", "", .command_line = "hardened_usercopy=off hardened_usercopy=on"));
	assert_true(AFFECTS("6.2.0", "", .command_line = "hardened_usercopy="));
}

#define AFFECTS_NMIS(...) usercopy_bug_affects_nmis(&(struct kernel_identity){__VA_ARGS__})

TEST(nmis_are_unsafe_on_every_kernel_without_the_fix)
{
	static const char *const safe[] = {"6.1.36", "6.3.10", "6.4", "6.12.1", "7.0.0"};
	static const char *const unsafe[] = {"5.10.200", "5.15.160", "6.0.19", "6.1",
	                                     "6.1.35",   "6.2.16",   "6.3.9"};

	for (size_t i = 0; i < COUNT(safe); i++)
		assert_false(AFFECTS_NMIS(.release = safe[i], .version = "#1 SMP"));
	for (size_t i = 0; i < COUNT(unsafe); i++)
		assert_true(AFFECTS_NMIS(.release = unsafe[i], .version = "#1 SMP"));
	assert_true(AFFECTS_NMIS("6.1.0-9-amd64", .version = "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
	assert_false(AFFECTS_NMIS("6.1.0-10-amd64", .version = "#1 SMP Debian 6.1.37-1 (2023-07-03)"));
	/* What spares a kernel the deadlock does not spare it this. */
	assert_true(AFFECTS_NMIS("6.2.0", "", .config = "#\n", .command_line = "hardened_usercopy=off"));
}

RUN_TESTS(CASE(nmis_are_unsafe_on_every_kernel_without_the_fix), CASE(upstream_releases),
          CASE(debian_states_its_patch_level_in_the_version), CASE(ubuntu_states_it_in_the_signature),
          CASE(the_check_must_be_built_in), CASE(the_last_boot_option_counts))
