/*
 * An extension made of the slots of CPython 3.15, with no PyModuleDef. With -DAT_IMPORT its types' tables are
 * filled in as it is imported, as PyO3's are. With -DONLY_FUNCTIONS it makes no type, and calls nothing that
 * does.
 */
#include <Python.h>
#include <time.h>

/* Each function spins in its own code, for 0.1 s of CPU time. */
#define SPIN()                                                                                               \
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)                                    \
		for (volatile int i = 0; i < 100000 + __LINE__; i++) {                                       \
		}

static PyObject *function(PyObject *self, PyObject *unused)
{
	SPIN();
	return PyLong_FromLong(0);
}

static PyMethodDef functions[] = {{"function", function, METH_NOARGS}, {0}};

#ifndef ONLY_FUNCTIONS
static PyObject *method(PyObject *self, PyObject *unused)
{
	SPIN();
	return PyLong_FromLong(0);
}

static Py_ssize_t length(PyObject *self)
{
	SPIN();
	return 0;
}

static int assign(PyObject *self, PyObject *key, PyObject *value)
{
	SPIN();
	return 0;
}

#ifdef AT_IMPORT
static int make_types(PyObject *module)
{
	PyMethodDef *methods = calloc(2, sizeof(*methods));
	volatile PySlot slots[4] = {0};
	volatile PyType_Slot spec_slots[2] = {0};
	PyType_Spec spec = {"slotted.FromSpec", .slots = (PyType_Slot *)spec_slots};

	methods[0] = (PyMethodDef){"method", method, METH_NOARGS};
	slots[0] = (PySlot)PySlot_STATIC_DATA(Py_tp_name, "slotted.FromSlots");
	slots[1] = (PySlot)PySlot_STATIC_DATA(Py_tp_methods, methods);
	slots[2] = (PySlot)PySlot_FUNC(Py_mp_ass_subscript, assign);
	spec_slots[0] = (PyType_Slot){Py_mp_length, length};
	return PyModule_Add(module, "FromSlots", PyType_FromSlots((PySlot *)slots)) ||
	       PyModule_Add(module, "FromSpec", PyType_FromSpec(&spec));
}
#else
static PyMethodDef methods[] = {{"method", method, METH_NOARGS}, {0}};
static PySlot nested[] = {PySlot_FUNC(Py_mp_ass_subscript, assign), PySlot_END};
static PySlot slots[] = {
        PySlot_STATIC_DATA(Py_tp_methods, methods),
        PySlot_SIZE(Py_tp_basicsize, sizeof(PyObject)),
        PySlot_STATIC_DATA(Py_tp_name, "slotted.FromSlots"),
        PySlot_DATA(Py_slot_subslots, nested),
        PySlot_END,
};
static PyType_Slot spec_slots[] = {{Py_mp_length, length}, {0}};
static PyType_Spec spec = {"slotted.FromSpec", .slots = spec_slots};

static int make_types(PyObject *module)
{
	return PyModule_Add(module, "FromSlots", PyType_FromSlots(slots)) ||
	       PyModule_Add(module, "FromSpec", PyType_FromSpec(&spec));
}
#endif
#endif

PyABIInfo_VAR(abi);

static PySlot module_slots[] = {
        PySlot_STATIC_DATA(Py_mod_abi, &abi),
        PySlot_STATIC_DATA(Py_mod_name, "slotted"),
        PySlot_STATIC_DATA(Py_mod_methods, functions),
#ifndef ONLY_FUNCTIONS
        PySlot_FUNC(Py_mod_exec, make_types),
#endif
        PySlot_END,
};

PyMODEXPORT_FUNC PyModExport_slotted(void)
{
	return module_slots;
}
