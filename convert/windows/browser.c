#include "convert/browser.h"

#include "formats/base/folder.h"
#include "formats/base/windows/win32.h"

#include <shellapi.h>

struct error *browser_open(const char *path)
{
    AUTO_FREE char *absolute = path_absolute(path);
    AUTO_FREE wchar_t *wide = absolute ? to_wide(absolute) : NULL;
    if (!wide)
        return error_new("cannot find %s", path);
    SHELLEXECUTEINFOW request = {
        .cbSize = sizeof(request),
        .fMask = SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
        .lpFile = wide,
        .nShow = SW_SHOWNORMAL,
    };
    return ShellExecuteExW(&request) ? NULL : error_win32(GetLastError(), "cannot open %s", path);
}
