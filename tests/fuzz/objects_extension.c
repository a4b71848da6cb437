/* The module `planted`, with each kind of object through which user/python/live_builtins.c finds a name. */
#include <Python.h>

#define FUNCTION(name)                                                                                       \
	static PyObject *name(PyObject *self, PyObject *argument)                                            \
	{                                                                                                    \
		return PyErr_Format(PyExc_TypeError, #name);                                                 \
	}

FUNCTION(function)
FUNCTION(method)
FUNCTION(static_method)
FUNCTION(member)
FUNCTION(item)
FUNCTION(inner)
FUNCTION(get_property)
FUNCTION(dispatcher)
FUNCTION(first_overload)
FUNCTION(second_overload)

static PyMethodDef functions[] = {{"function", function, METH_O}, {0}};
static PyMethodDef inner_functions[] = {{"inner", inner, METH_O}, {0}};
static PyMethodDef methods[] = {
        {"method", method, METH_O}, {"fixed", static_method, METH_O | METH_STATIC}, {0}};
static PyMethodDef getter_def = {"got", get_property, METH_O};
static PyMethodDef dispatcher_def = {"overloaded", dispatcher, METH_O};
static PyGetSetDef members[] = {{"member", (void *)member}, {0}};
static PyType_Slot slots[] = {
        {Py_mp_subscript, item}, {Py_tp_methods, methods}, {Py_tp_getset, members}, {0}};
static PyType_Spec spec = {"planted.Thing", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "planted", .m_methods = functions};

/* Laid out as pybind11's function_record. */
static void *second_record[32] = {[6] = second_overload};
static void *first_record[32] = {[6] = first_overload, [13] = &dispatcher_def, [16] = second_record};

PyMODINIT_FUNC PyInit_planted(void)
{
	PyObject *module = PyModule_Create(&definition);
	PyObject *submodule = PyModule_New("planted.sub");
	PyObject *get = PyCFunction_New(&getter_def, NULL);

	PyModule_AddFunctions(submodule, inner_functions);
	PyModule_AddObject(module, "sub", submodule);
	PyModule_AddObject(module, "Thing", PyType_FromSpec(&spec));
	PyModule_AddObject(module, "got", PyObject_CallFunction((PyObject *)&PyProperty_Type, "O", get));
	PyModule_AddObject(module, "overloaded",
	                   PyCFunction_New(&dispatcher_def, PyCapsule_New(first_record, NULL, NULL)));
	return module;
}
