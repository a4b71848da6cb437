/* An extension for every CPython, whose native frames the tests know by name. */
#include <Python.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#define FRAME __attribute__((noinline, noclone))
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("" ::: "memory")

static double cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Its samples land in itself, the PLT, libc, the vDSO and the kernel. */
FRAME static void c_leaf(double seconds)
{
	for (double end = cpu_time() + seconds; cpu_time() < end;)
		for (volatile int i = 0; i < 2000; i++)
			STAY();
}

FRAME static void c_recurse(int depth, double seconds) // NOLINT(misc-no-recursion)
{
	if (depth)
		c_recurse(depth - 1, seconds);
	else
		c_leaf(seconds);
	STAY();
}

static PyObject *spin(PyObject *module, PyObject *args)
{
	double seconds;
	int release = 0;
	int depth = 0;

	(void)module;
	if (!PyArg_ParseTuple(args, "d|ii", &seconds, &release, &depth))
		return NULL;

	PyThreadState *saved = release ? PyEval_SaveThread() : NULL;

	c_recurse(depth, seconds);
	if (saved)
		PyEval_RestoreThread(saved);
	Py_RETURN_NONE;
}

/* To BPF, a page without access is like one that is swapped out or being moved. */
static PyObject *spin_hiding(PyObject *module, PyObject *object)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	char *page = (char *)object - (uintptr_t)object % size;

	(void)module;
	if (mprotect(page, size, PROT_NONE))
		return PyErr_SetFromErrno(PyExc_OSError);
	c_leaf(0.3);
	if (mprotect(page, size, PROT_READ | PROT_WRITE))
		abort();
	Py_RETURN_NONE;
}

/* Over-aligned and of variable size, so that its CFI needs expressions. */
FRAME static PyObject *c_inner(PyObject *function, int size)
{
	char aligned[64] __attribute__((aligned(64)));
	char variable[size];

	__asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");

	PyObject *result = PyObject_CallObject(function, NULL);

	STAY();
	return result;
}

FRAME static PyObject *c_outer(PyObject *module, PyObject *function)
{
	PyObject *result = c_inner(function, module ? 24 : 40);

	STAY();
	return result;
}

static PyObject *handled;

static void c_handler(int number)
{
	(void)number;
	handled = c_outer(NULL, handled); // NOLINT(bugprone-signal-handler,cert-sig30-c)
	STAY();
}

static PyObject *c_raiser(PyObject *module, PyObject *function)
{
	static char stack[1 << 20];

	(void)module;
	handled = function;
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(
	        SIGUSR1,
	        &(struct sigaction){.sa_handler = c_handler, .sa_flags = getenv("ALTSTACK") ? SA_ONSTACK : 0},
	        NULL);
	raise(SIGUSR1);
	return handled;
}

#ifdef __x86_64__
#define COUNT_DOWN "mov $3000000, %ecx\n1: dec %ecx\njnz 1b\n"
#define FUNCTION(name, body)                                                                                 \
	void name(void);                                                                                     \
	__asm__(".text\n.type " #name ", @function\n" #name ":\n" body "\n.size " #name ", . - " #name)

FUNCTION(asm_bare, "push %rbp\npush $0\nxor %ebp, %ebp\n" COUNT_DOWN "pop %rax\npop %rbp\nret");
FUNCTION(asm_framed, "push %rbp\nmov %rsp, %rbp\npush $0\n" COUNT_DOWN "leave\nret");
/* Its CFI claims that the return address is on top, where it keeps a stale one. */
FUNCTION(asm_lying, ".cfi_startproc\nsub $8, %rsp\nlea c_leaf+20(%rip), %rax\nmov %rax, (%rsp)\n" COUNT_DOWN
                    "add $8, %rsp\nret\n.cfi_endproc");
/* As OpenBLAS's kernels do, it keeps the stack pointer in another register while it aligns the stack. */
FUNCTION(asm_aligned, "sub $24, %rsp\nmov %rbx, (%rsp)\nmov %rbp, 8(%rsp)\nxor %ebp, %ebp\nmov %rsp, %rbx\n"
                      "and $-4096, %rsp\n" COUNT_DOWN
                      "mov %rbx, %rsp\nmov (%rsp), %rbx\nmov 8(%rsp), %rbp\nadd $24, %rsp\nret");
/* Nothing but running it tells the size of its frame. */
FUNCTION(asm_opaque, "push %rbp\nxor %ebp, %ebp\nmov $64, %edx\nsub %rdx, %rsp\n" COUNT_DOWN
                     "add %rdx, %rsp\npop %rbp\nret");

static PyObject *c_assembly(PyObject *module, PyObject *args)
{
	(void)module;
	(void)args;
	for (double end = cpu_time() + 0.5; cpu_time() < end;) {
		asm_bare();
		asm_framed();
		asm_lying();
		asm_aligned();
		asm_opaque();
	}
	Py_RETURN_NONE;
}
#endif

static PyMethodDef methods[] = {
        {"spin", spin, METH_VARARGS, "spin(seconds, release_gil=False, depth=0)"},
        {"spin_hiding", spin_hiding, METH_O, "Spins while the page of an object cannot be read."},
        {"call", c_outer, METH_O, "Calls a function through c_outer and c_inner."},
        {"call_in_handler", c_raiser, METH_O, "Likewise, from a signal handler."},
#ifdef __x86_64__
        {"assembly", c_assembly, METH_NOARGS, "Runs code whose CFI is missing or wrong."},
#endif
        {0},
};

#if PY_MAJOR_VERSION < 3
PyMODINIT_FUNC initbounce(void)
{
	Py_InitModule("bounce", methods);
}
#else
PyMODINIT_FUNC PyInit_bounce(void)
{
	static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "bounce", .m_size = -1,
	                                        .m_methods = methods};
	PyObject *module = PyModule_Create(&definition);

#ifdef Py_GIL_DISABLED
	PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
	return module;
}
#endif
