#include "convert/push/curl_library.h"

#include "formats/base/windows/win32.h"

struct error *curl_library_find(const char *name, any_function **function_ret)
{
    /* Never from the current folder. */
    SetDllDirectoryA("");
    HMODULE library = LoadLibraryA("libcurl.dll");
    *function_ret = library ? (any_function *)GetProcAddress(library, name) : NULL;
    return *function_ret ? NULL
                         : error_win32(GetLastError(),
                                       "--push needs libcurl.dll, beside conv.exe or on PATH");
}
