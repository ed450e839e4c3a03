/* An extension module for the programs beside it. It keeps to the stable ABI, so that one build
 * serves every version. */
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

static PyObject *allocate(PyObject *module, PyObject *size)
{
    static void *volatile kept;

    (void)module;
    kept = malloc(PyLong_AsSize_t(size));
    return PyBool_FromLong(kept != NULL);
}

static PyObject *call_back(PyObject *module, PyObject *function)
{
    (void)module;
    return PyObject_CallNoArgs(function);
}

static PyObject *forget_token(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return PyBool_FromLong(PyBytes_FromStringAndSize(NULL, 300) != NULL);
}

static PyMethodDef functions[] = {{"allocate", allocate, METH_O, NULL},
                                  {"call_back", call_back, METH_O, NULL},
                                  {"forget_token", forget_token, METH_NOARGS, NULL},
                                  {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit_extension(void)
{
    return PyModule_Create(&definition);
}
