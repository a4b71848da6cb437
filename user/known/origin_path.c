#include "known/origin_path.h"

#include <ctype.h>

#include "base/text.h"

#define FROZEN "<frozen "

/*
 * PyInstaller, zip applications and py-spy leave no directory to tell a library by. Only then are these two
 * lists of top-level names used.
 */
static const char stdlib_names[] =
        " __future__ _collections_abc _compression _pydatetime _pydecimal _pyio _strptime _threading_local "
        "_weakrefset abc argparse ast asyncio base64 bisect bz2 calendar codecs collections compression "
        "concurrent configparser contextlib contextvars copy copyreg csv ctypes dataclasses datetime decimal "
        "difflib dis email encodings enum fnmatch fractions ftplib functools genericpath gettext glob gzip "
        "hashlib heapq hmac html http importlib inspect io ipaddress json linecache locale logging lzma "
        "mimetypes multiprocessing numbers operator os pathlib pickle pkgutil platform posixpath pprint "
        "queue Queue random re reprlib runpy sched selectors shlex shutil signal site smtplib socket "
        "socketserver SocketServer sqlite3 sre_compile sre_parse ssl statistics string struct subprocess "
        "sysconfig tarfile tempfile textwrap threading tokenize tomllib traceback types typing unittest "
        "urllib uuid warnings weakref wsgiref xml xmlrpc zipfile zipimport zoneinfo ";
static const char library_names[] =
        " _pytest aiohttp amqp anyio asgiref asyncpg attr billiard boto3 botocore celery click cryptography "
        "dateutil django eventlet fastapi flask gevent google grpc gunicorn h11 httpcore httpx jinja2 kombu "
        "lxml markupsafe matplotlib numpy pandas PIL pkg_resources pluggy psycopg psycopg2 pyarrow pydantic "
        "PyInstaller pymongo pytest pytz redis requests rest_framework scipy setuptools six sklearn "
        "sqlalchemy starlette tensorflow torch tornado tqdm transformers twisted urllib3 uvicorn uvloop "
        "werkzeug yaml ";

/* The last of these in a path is followed by an installed package. */
static const char *const library_directories[] = {"/site-packages/", "/dist-packages/",      ".egg/", ".whl/",
                                                  "/pyshared/",      "/__pypackages__/lib/", NULL};
/* Libraries may lie among the user's own code in these: archives, vendored trees and AWS Lambda's folders. */
static const char *const bundles[] = {".pyz/",        ".pyzw/",     ".zip/",         ".pex/",
                                      ".par/",        "/vendor/",   "/_vendor/",     "/third_party/",
                                      "/opt/python/", "/var/task/", "/var/runtime/", NULL};
/* Where the user types code in; and cloudpickle's name for a function that no module could give a worker. */
static const char *const prompts[] = {"<stdin>*",       "<console>",   "<*python-input-*", "<timed e*>",
                                      "<magic-timeit>", "<command-*>", "<dynamic-code>",   NULL};

static const char *after_last(const char *path, const char *const *parts)
{
	const char *end = NULL;

	for (; *parts; parts++) {
		/* A relative path may start with the directory. */
		if (!end && **parts == '/' && text_starts_with(path, *parts + 1))
			end = path + strlen(*parts + 1);
		for (const char *at = path; (at = strstr(at, *parts)); at++)
			if (!end || at + strlen(*parts) > end)
				end = at + strlen(*parts);
	}
	return end;
}

static bool is_listed(const char *names, const char *path)
{
	SCOPED(mem_release) char *word = mem_format(" %.*s ", (int)strcspn(path, "/."), path);

	return strstr(names, word) != NULL;
}

/* After "lib/python3.13t/", "lib64/python2.7/" or "lib/python313.zip/". */
static const char *within_stdlib(const char *path)
{
	for (const char *at = path; (at = strstr(at, "lib")); at++) {
		const char *name = at + strcspn(at, "/");

		if ((at == path || at[-1] == '/') && name - at <= 5 && text_starts_with(name, "/python") &&
		    isdigit((u8)name[7]) && strchr(name + 1, '/'))
			return strchr(name + 1, '/') + 1;
	}

	/* An interpreter that runs from its source tree. */
	const char *source = after_last(path, (const char *[]){"/Lib/", NULL});

	return source && is_listed(stdlib_names, source) ? source : NULL;
}

/* Sets *within as origin_within_library() returns it. */
static enum origin classify(const char *path, const char **within)
{
	*within = NULL;
	if (text_starts_with(path, FROZEN))
		return ORIGIN_STDLIB;
	if (*path == '<' || !*path)
		return text_matches_any(path, prompts) ? ORIGIN_MINE : ORIGIN_LIBRARY;
	if ((*within = after_last(path, library_directories)))
		return ORIGIN_LIBRARY;
	if ((*within = within_stdlib(path)))
		return ORIGIN_STDLIB;

	const char *bundled = after_last(path, bundles);
	const char *top = bundled ? bundled : path;

	if (!is_listed(stdlib_names, top) && !is_listed(library_names, top))
		return ORIGIN_MINE;
	*within = top;
	return is_listed(stdlib_names, top) ? ORIGIN_STDLIB : ORIGIN_LIBRARY;
}

enum origin origin_of_path(const char *path)
{
	const char *within;

	return classify(path, &within);
}

bool origin_is_template(const char *path, const char *name)
{
	static const char *const functions[] = {"root", "root.<locals>.*", "block_*", "macro", "loop", NULL};
	const char *ending = strrchr(text_basename(path), '.');

	if (text_ends_with(path, ".generated.py"))
		return text_starts_with(name, "_tt_");
	return (strcmp(path, "<template>") == 0 || (ending && !text_starts_with(ending, ".py"))) &&
	       text_matches_any(name, functions);
}

const char *origin_within_installed(const char *path)
{
	return after_last(path, library_directories);
}

const char *origin_within_library(const char *path)
{
	const char *within;

	classify(path, &within);
	return within;
}

char *origin_module(const char *path)
{
	if (text_starts_with(path, FROZEN))
		return mem_copy(path + strlen(FROZEN), strcspn(path + strlen(FROZEN), ">"));

	const char *start = origin_within_library(path);

	if (!start) {
		start = text_basename(path);
		/* Every package has files of these names, so the directory says which this is. */
		if (start > path &&
		    (text_starts_with(start, "__init__.") || text_starts_with(start, "__main__.")))
			for (start--; start > path && start[-1] != '/';)
				start--;
	}

	char *module = mem_string(start + (*start == '/'));

	if (text_ends_with(module, ".py") || text_ends_with(module, ".pyc"))
		*strrchr(module, '.') = '\0';
	if (text_ends_with(module, "/__init__"))
		*strrchr(module, '/') = '\0';
	for (char *at = module; (at = strchr(at, '/'));)
		*at = '.';
	return module;
}

char *origin_package(const char *path)
{
	if ((*path == '<' && !text_starts_with(path, FROZEN)) || !*path)
		return mem_string("generated code");

	char *package = origin_module(path);

	package[strcspn(package, ".")] = '\0';
	return package;
}
