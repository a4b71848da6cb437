#include "kernel/usercopy_bug.h"

#include <sys/utsname.h>
#include <zlib.h>

#include "base/files.h"
#include "base/vec.h"

#define RELEASE(major, minor, patch) ((major) << 20 | (minor) << 12 | (patch))
#define MAX_CONFIG (2U << 20)
#define SIGNATURE_PATH "/proc/version_signature"

static unsigned long parse_release(const char *text)
{
	unsigned long parts[3] = {0};
	char *end = NULL;

	for (size_t i = 0; i < COUNT(parts) && (!end || *end == '.'); i++)
		parts[i] = strtoul(end ? end + 1 : text, &end, 10);
	return RELEASE(parts[0], parts[1] & 0xff, parts[2] & 0xfff);
}

static unsigned long upstream_release(const struct kernel_identity *kernel)
{
	const char *debian = strstr(kernel->version, "Debian ");
	const char *ubuntu = kernel->signature ? strrchr(kernel->signature, ' ') : NULL;
	unsigned long named = parse_release(kernel->release);
	unsigned long stated = debian   ? parse_release(debian + strlen("Debian "))
	                       : ubuntu ? parse_release(ubuntu + 1)
	                                : 0;

	return stated >> 12 == named >> 12 ? stated : named;
}

static bool is_turned_off(const char *command_line)
{
	const char *value = NULL;

	for (const char *at = command_line; at && (at = strstr(at, "hardened_usercopy=")); at = value)
		value = at + strlen("hardened_usercopy=");
	return value && (strncmp(value, "off", 3) == 0 || (*value && strchr("0nN", *value)));
}

static bool lacks_fix(unsigned long release)
{
	return release < RELEASE(6UL, 1UL, 36) ||
	       (release >= RELEASE(6UL, 2UL, 0) && release < RELEASE(6UL, 3UL, 10));
}

bool usercopy_bug_affects_nmis(const struct kernel_identity *kernel)
{
	return lacks_fix(upstream_release(kernel));
}

bool usercopy_bug_affects_nmis_here(void)
{
	SCOPED(mem_release) char *signature = file_read(SIGNATURE_PATH, 256, NULL);
	struct utsname host;

	uname(&host);
	return usercopy_bug_affects_nmis(
	        &(struct kernel_identity){host.release, host.version, .signature = signature});
}

bool usercopy_bug_affects(const struct kernel_identity *kernel)
{
	unsigned long release = upstream_release(kernel);
	bool has_bug = release >= RELEASE(5UL, 19UL, 0) && lacks_fix(release);

	return has_bug && !is_turned_off(kernel->command_line) &&
	       (!kernel->config || strstr(kernel->config, "\nCONFIG_HARDENED_USERCOPY=y"));
}

/* zlib reads plain files too. */
static char *read_config(const char *path)
{
	gzFile file = gzopen(path, "re");
	char *text = file ? mem_alloc(MAX_CONFIG + 1, 1) : NULL;

	if (file && gzread(file, text, MAX_CONFIG) <= 0) {
		free(text);
		text = NULL;
	}
	if (file)
		gzclose(file);
	return text;
}

int usercopy_bug_check(struct error *error)
{
	struct utsname host;

	uname(&host);

	SCOPED(mem_release) char *signature = file_read(SIGNATURE_PATH, 256, NULL);
	SCOPED(mem_release) char *command_line = file_read("/proc/cmdline", 8192, NULL);
	struct kernel_identity kernel = {host.release, host.version, signature, NULL, command_line};

	if (!usercopy_bug_affects(&kernel))
		return 0;

	SCOPED(mem_release) char *boot_path = mem_format("/boot/config-%s", host.release);
	SCOPED(mem_release) char *config = read_config("/proc/config.gz");

	if (!config)
		config = read_config(boot_path);
	kernel.config = config;
	if (!usercopy_bug_affects(&kernel))
		return 0;
	return FAIL(error, ENOTSUP,
	            "Linux %s can deadlock when BPF reads user memory (CONFIG_HARDENED_USERCOPY; fixed in "
	            "6.1.36, 6.3.10 and 6.4); "
	            "upgrade it, or pass --ignore-kernel-bug if yours has the fix \"mm: Fix "
	            "copy_from_user_nofault()\"",
	            host.release);
}
