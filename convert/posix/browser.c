#include "convert/browser.h"

#include "formats/base/folder.h"
#include "formats/base/process.h"

struct error *browser_open(const char *path)
{
    /* A browser that already runs has another working folder, and a name can look like an option.
     */
    AUTO_FREE char *absolute = path_absolute(path);
    if (!absolute)
        return error_new("cannot find %s", path);
    const char *chosen = getenv("BROWSER");
    const char *argv[] = {chosen && *chosen ? chosen : "xdg-open", absolute, NULL};
    struct child child;
    return child_start_for_user(&child, argv);
}
