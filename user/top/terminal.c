#include "top/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/text.h"

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                    SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
                                    SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};

/* A process has one terminal, and signal handlers and atexit() have no other way to reach it. */
static struct {
	SCREEN *screen;
	struct termios modes;
	char farewell[256]; /* What endwin() would send, which a signal handler may not call. */
	int real_stderr;    /* 0 unless standard error is held back. */
} terminal;

static void hold_stderr(void)
{
	SCOPED(fd_release) int held = isatty(STDERR_FILENO) ? memfd_create("stderr", MFD_CLOEXEC) : -1;
	int real = held < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);

	if (real > 0) {
		terminal.real_stderr = real;
		dup2(held, STDERR_FILENO);
	}
}

/* Safe in a signal handler. */
static void release_stderr(void)
{
	char text[4096];
	ssize_t size;

	if (!terminal.real_stderr)
		return;
	lseek(STDERR_FILENO, 0, SEEK_SET);
	while ((size = read(STDERR_FILENO, text, sizeof(text))) > 0 &&
	       write(terminal.real_stderr, text, (size_t)size) == size)
		;
	dup2(terminal.real_stderr, STDERR_FILENO);
	close(terminal.real_stderr);
	terminal.real_stderr = 0;
}

char *terminal_last_notice(void)
{
	char text[2048];
	off_t end = terminal.real_stderr ? lseek(STDERR_FILENO, 0, SEEK_CUR) : 0;
	ssize_t size =
	        end > 0 ? pread(STDERR_FILENO, text, sizeof(text), MAX(end - (off_t)sizeof(text), 0)) : 0;

	if (size <= 1)
		return NULL;

	const char *before = memrchr(text, '\n', (size_t)size - 1);
	const char *line = before ? before + 1 : text;

	return text_printable(line, (size_t)(text + size - 1 - line));
}

static void on_fatal_signal(int number)
{
	ssize_t written UNUSED = write(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell));

	tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
	release_stderr();
	raise(number);
}

/* Before curses starts, which would otherwise catch SIGINT and SIGTERM and exit with status 1. */
static void handle_signals(bool handle)
{
	for (size_t i = 0; i < COUNT(fatal_signals); i++) {
		struct sigaction ours = {.sa_handler = handle ? on_fatal_signal : SIG_DFL,
		                         .sa_flags = (int)SA_RESETHAND};
		struct sigaction current;

		sigaction(fatal_signals[i], NULL, &current);
		if (current.sa_handler == (handle ? SIG_DFL : on_fatal_signal))
			sigaction(fatal_signals[i], &ours, NULL);
	}
}

static void prepare_farewell(void)
{
	static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};

	for (size_t i = 0; i < COUNT(capabilities); i++) {
		const char *text = tigetstr(capabilities[i]);
		size_t used = strlen(terminal.farewell);

		/* "$<" starts a delay, which is not meant for the terminal. */
		if (text)
			snprintf(terminal.farewell + used, sizeof(terminal.farewell) - used, "%.*s",
			         (int)(strstr(text, "$<") ? strstr(text, "$<") - text : INT16_MAX), text);
	}
}

static void prepare_colours(void)
{
	static const short colours[STYLE_COUNT] = {[STYLE_MINE] = COLOR_CYAN,
	                                           [STYLE_PYTHON] = COLOR_CYAN,
	                                           [STYLE_NATIVE] = COLOR_GREEN,
	                                           [STYLE_KERNEL] = COLOR_YELLOW,
	                                           [STYLE_WARNING] = COLOR_MAGENTA};
	const char *refusal = getenv("NO_COLOR");

	if ((refusal && *refusal) || !has_colors())
		return;
	start_color();
	use_default_colors();
	for (int style = 1; style < STYLE_COUNT; style++)
		init_pair((short)style, (short)(colours[style] ? colours[style] : -1), -1);
}

int terminal_check(struct error *error)
{
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		return 0;
	return FAIL(error, ENOTTY,
	            "top needs a terminal; in a script, use 'pyebpf record' and 'pyebpf report'");
}

int terminal_open(struct error *error)
{
	const char *type = getenv("TERM");
	int result = terminal_check(error);

	if (result)
		return result;
	tcgetattr(STDIN_FILENO, &terminal.modes);
	columns_use_utf8();
	handle_signals(true);
	terminal.screen = newterm(NULL, stdout, stdin);
	if (!terminal.screen || !tigetstr("cup")) {
		terminal_close();
		return FAIL(error, ENOTSUP, "top cannot draw on a terminal of type '%s'; try TERM=xterm",
		            type ? type : "");
	}
	atexit(terminal_close);
	hold_stderr();
	prepare_farewell();
	prepare_colours();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(25);
	return 0;
}

void terminal_close(void)
{
	if (terminal.screen) {
		endwin();
		delscreen(terminal.screen);
	}
	release_stderr();
	handle_signals(false);
	memset(&terminal, 0, sizeof(terminal));
}

size_t terminal_width(void)
{
	return (size_t)MAX(COLS, 1);
}

size_t terminal_height(void)
{
	return (size_t)MAX(LINES, 1);
}

int terminal_key(void)
{
	static const struct {
		wint_t theirs;
		int ours;
	} keys[] = {{KEY_RESIZE, PRESS_RESIZE},   {KEY_UP, PRESS_UP},          {KEY_DOWN, PRESS_DOWN},
	            {KEY_LEFT, PRESS_LEFT},       {KEY_RIGHT, PRESS_RIGHT},    {KEY_PPAGE, PRESS_PAGE_UP},
	            {KEY_NPAGE, PRESS_PAGE_DOWN}, {KEY_HOME, PRESS_HOME},      {KEY_END, PRESS_END},
	            {KEY_ENTER, PRESS_ENTER},     {KEY_BACKSPACE, PRESS_ERASE}};
	struct pollfd input = {.fd = STDIN_FILENO};
	wint_t key;
	int kind = get_wch(&key);

	if (kind == ERR)
		return poll(&input, 1, 0) > 0 ? PRESS_HANG_UP : PRESS_NONE;
	if (kind == OK)
		return key == '\b' ? PRESS_ERASE : (int)key;
	for (size_t i = 0; i < COUNT(keys); i++)
		if (keys[i].theirs == key)
			return keys[i].ours;
	return 0;
}

void terminal_begin(void)
{
	erase();
}

void terminal_draw(size_t row, const sheet_line *line, bool selected)
{
	if (move((int)row, 0) == ERR)
		return;
	vec_for(span, line) {
		attr_t weight = span->style == STYLE_STRONG || span->style == STYLE_MINE ? A_BOLD
		                : span->style == STYLE_FAINT                             ? A_DIM
		                                                                         : A_NORMAL;

		attr_set(weight, (short)span->style, NULL);
		addstr(span->text);
	}
	if (selected)
		mvchgat((int)row, 0, -1, A_REVERSE, 0, NULL);
}

void terminal_show(void)
{
	refresh();
}
