#include "convert/push/curl_library.h"

#include <dlfcn.h>

struct error *curl_library_find(const char *name, any_function **function_ret)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    *function_ret = library ? (any_function *)dlsym(library, name) : NULL;
    return *function_ret
               ? NULL
               : error_new("--push needs libcurl 7.66 or later (the package libcurl4): %s",
                           dlerror());
}
