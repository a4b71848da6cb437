#include "naming/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "naming/cython.h"
#include "naming/mypyc.h"
#include "naming/numba.h"

/* Back-references let a short symbol expand exponentially, so the output must be limited. */
#define MAX_DEMANGLED 4096
/* And so must the time: some symbols keep libiberty busy for years without any output. */
#define MAX_CPU_TIME (50 * NS_PER_MS)
#define MAX_OVERRUNS 16

struct expansion {
	sigjmp_buf too_long;
	size_t length;
	char text[MAX_DEMANGLED + 1];
};

static __thread struct expansion *volatile running;
static __thread volatile sig_atomic_t overruns;

static void append(const char *piece, size_t size, void *context)
{
	struct expansion *expansion = context;

	/* The callback demanglers allocate nothing for the names that get this far, so none is leaked. */
	if (size > MAX_DEMANGLED - expansion->length)
		siglongjmp(expansion->too_long, 1);
	memcpy(expansion->text + expansion->length, piece, size);
	expansion->length += size;
}

static void interrupt(UNUSED int signal)
{
	if (!running)
		return;
	overruns++;
	siglongjmp(running->too_long, 1);
}

static bool expand(struct expansion *expansion, const char *symbol)
{
	if (sigsetjmp(expansion->too_long, 0))
		return false;
	running = expansion;
	/* Rust's older scheme is valid C++ too, but reads better as Rust. */
	if (rust_demangle_callback(symbol, 0, append, expansion))
		return true;
	expansion->length = 0;
	return cplus_demangle_v3_callback(symbol, 0, append, expansion);
}

/* The constructs that can take that long: Rust's binders, and C++'s parameter packs. */
static bool may_spin(const char *symbol)
{
	static const char *const patterns[] = {"_R*[FD]G*", "_Z*[Ds]p*", "_Z*s[ZP]*", NULL};

	return text_matches_any(symbol, patterns);
}

static bool expand_in_time(struct expansion *expansion, const char *symbol)
{
	/* Punycode is decoded on the heap, and malloc() must not be interrupted. */
	static const char *const allocates[] = {"_R*u[0-9]*", NULL};
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
	timer_t timer;

	if (may_spin(symbol) && (overruns >= MAX_OVERRUNS || text_matches_any(symbol, allocates)))
		return false;
	event._sigev_un._tid = gettid();
	sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_NODEFER}, NULL);
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
		return false;
	timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_CPU_TIME}, NULL);

	bool expanded = expand(expansion, symbol);

	running = NULL;
	timer_delete(timer);
	return expanded;
}

static void drop_clone_suffix(char *symbol)
{
	static const char *const suffixes[] = {".cold",  ".part.",      ".isra.", ".constprop.", ".lto_priv.",
	                                       ".llvm.", ".localalias", ".warm",  ".__uniq.",    ".org."};

	for (size_t i = 0; i < COUNT(suffixes); i++) {
		char *at = strstr(symbol, suffixes[i]);

		if (at && at != symbol)
			*at = '\0';
	}
}

static char *undo_mangling(const char *symbol)
{
	char *plain = mem_string(symbol);
	bool is_stub = text_ends_with(symbol, "@plt");

	drop_clone_suffix(plain);
	if (!text_starts_with(plain, "_Z") && !text_starts_with(plain, "_R"))
		return plain;

	SCOPED(mem_release) char *mangled = plain;
	SCOPED(mem_release) struct expansion *expansion = NEW(struct expansion);

	mangled[strcspn(mangled, "@")] = '\0';
	if (!expand_in_time(expansion, mangled))
		return mem_string(symbol);
	return mem_format("%.*s%s", (int)expansion->length, expansion->text, is_stub ? "@plt" : "");
}

/* Cython's output may have been compiled as C++, so it comes second. */
char *demangle_noting_python(const char *symbol, bool *is_python)
{
	char *plain = undo_mangling(symbol);
	char *python = cython_name(plain);

	python = python ? python : mypyc_name(plain);
	python = python ? python : numba_name(symbol);
	*is_python = python && !text_ends_with(symbol, "@plt");
	if (!python)
		return plain;
	free(plain);
	return python;
}

char *demangle(const char *symbol)
{
	return demangle_noting_python(symbol, &(bool){false});
}
