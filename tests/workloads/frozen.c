/* A program that Python is linked into, from 3.8. It takes the arguments of `python`.
 *
 * It refers to variables of Python's, so a link with a shared libpython gives it copies of them.
 */
extern char _PyRuntime[];                /* NOLINT(readability-identifier-naming) */
extern char PyCode_Type[];               /* NOLINT(readability-identifier-naming) */
int Py_BytesMain(int argc, char **argv); /* NOLINT(readability-identifier-naming) */

int main(int argc, char **argv)
{
    volatile char used = (char)(_PyRuntime[0] + PyCode_Type[0]);
    (void)used;
    return Py_BytesMain(argc, argv);
}
