/* An extension with each kind of table that names built-ins. */
#include <Python.h>

__attribute__((noinline)) static PyObject *helper(PyObject *object)
{
	return PyObject_Repr(PyObject_Str(object));
}

static PyObject *method(PyObject *self, PyObject *argument)
{
	return helper(argument ? argument : self);
}

static PyObject *function(PyObject *self, PyObject *argument)
{
	return PyNumber_Add(argument, self);
}

static PyObject *get_member(PyObject *self, void *closure)
{
	return closure ? self : NULL;
}

static PyMethodDef methods[] = {{"method", method, METH_O, NULL}, {0}};
static PyMethodDef functions[] = {{"function", function, METH_VARARGS, "Its text."}, {0}};
static PyGetSetDef members[] = {{"member", get_member, NULL, NULL, NULL}, {0}};
static PyNumberMethods numbers = {.nb_add = function};
static PyType_Slot slots[] = {{Py_tp_repr, helper}, {Py_tp_getset, members}, {0}};
static PyType_Spec spec = {"extension.Heap", sizeof(PyObject), 0, 0, slots};
static PyTypeObject type = {.tp_name = "extension.Static",
                            .tp_basicsize = sizeof(PyObject),
                            .tp_methods = methods,
                            .tp_as_number = &numbers};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_methods = functions};

PyMODINIT_FUNC PyInit_extension(void)
{
	return PyType_Ready(&type) == 0 && PyType_FromSpec(&spec) ? PyModule_Create(&module) : NULL;
}
