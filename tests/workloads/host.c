/* A C program that loads Python late. Usage: host LIBPYTHON
 *
 * Known answer: each of these Python functions spins for a while, through spin:
 *   first_life    on the main thread;
 *   visitor       on a C thread, which has a new thread state for every call, and none in between;
 *   inner         in a subinterpreter, entered from outer in the main one;
 *   second_life   after the interpreter was finalized and started again.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SPIN                                    \
    "import time\n"                             \
    "def spin(seconds):\n"                      \
    "    end = time.process_time() + seconds\n" \
    "    while time.process_time() < end: sum(range(500))\n"

static void *library;

static void *find(const char *name)
{
    void *symbol = dlsym(library, name);
    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return symbol;
}

#define CALL(name, result, parameters, ...) \
    ((result(*) parameters)find(#name))(__VA_ARGS__) /* NOLINT */

static void run(const char *source)
{
    if (CALL(PyRun_SimpleStringFlags, int, (const char *, void *), source, NULL))
        exit(1);
}

static void *visit(void *unused)
{
    for (int i = 0; i < 40; i++) {
        int state = CALL(PyGILState_Ensure, int, (void));
        run("visitor()");
        CALL(PyGILState_Release, void, (int), state);
        if (i < 8)
            usleep(20000);
        /* Takes the place of the freed thread state now and then, so that the next lies elsewhere.
         */
        static void *volatile kept;
        free(kept);
        kept = calloc(1, 100 + 20 * (size_t)i);
    }
    return unused;
}

static void *enter_subinterpreter(void *self, void *unused)
{
    (void)self;
    (void)unused;
    void *outer = CALL(PyThreadState_Get, void *, (void));
    void *inner = CALL(Py_NewInterpreter, void *, (void));
    run(SPIN "def inner(): spin(0.2)\ninner()");
    CALL(Py_EndInterpreter, void, (void *), inner);
    CALL(PyThreadState_Swap, void *, (void *), outer);
    return CALL(PyLong_FromLong, void *, (long), 0);
}

static void offer_subinterpreter(void)
{
    static struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *doc;
    } method = {"enter", enter_subinterpreter, 4 /* METH_NOARGS */, NULL};
    void *function = CALL(PyCFunction_NewEx, void *, (void *, void *, void *), &method, NULL, NULL);
    CALL(PySys_SetObject, int, (const char *, void *), "enter", function);
}

int main(int argc, char **argv)
{
    usleep(30000);
    library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library)
        return 2;
    usleep(30000);

    CALL(Py_Initialize, void, (void));
    void (*make_gil)(void) = (void (*)(void))dlsym(library, "PyEval_InitThreads");
    if (make_gil)
        make_gil();
    run(SPIN "def first_life(): spin(0.2)\ndef visitor(): spin(0.003)\nfirst_life()");
    void *saved = CALL(PyEval_SaveThread, void *, (void));
    pthread_t thread;
    if (pthread_create(&thread, NULL, visit, NULL) || pthread_join(thread, NULL))
        return 1;
    CALL(PyEval_RestoreThread, void, (void *), saved);
    offer_subinterpreter();
    run("import sys\ndef outer(): sys.enter()\nouter()");
    CALL(Py_Finalize, void, (void));

    CALL(Py_Initialize, void, (void));
    run(SPIN "def second_life(): spin(0.2)\nsecond_life()");
    CALL(Py_Finalize, void, (void));
    return 0;
}
