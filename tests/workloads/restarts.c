/* A host that runs one job in each life of its interpreter. */
#include <Python.h>

int main(void)
{
	for (int i = 0; i < 8; i++) {
		char code[256];

		snprintf(code, sizeof(code),
		         "import time\ndef job_%d():\n end = time.thread_time() + 0.15\n while "
		         "time.thread_time() < end: pass\njob_%d()\n",
		         i, i);
		Py_Initialize();
		PyRun_SimpleString(code);
		Py_Finalize();
	}
	return 0;
}
