/*
 * Clears up when conv is interrupted or told to end, and then lets that end it. It also makes a
 * closed pipe an error instead of a signal. Each system implements this in its own folder.
 */
#pragma once

#include "convert/console.h"
#include "formats/base/process.h"

struct janitor;

/* There can be one at a time. */
MUST_USE struct error *janitor_create(struct janitor **janitor_ret);
void janitor_destroy(struct janitor *janitor);

/* Each replaces what was named before; null names nothing. Paths are borrowed until replaced. */
void janitor_watch_file(struct janitor *janitor, const char *path);
void janitor_watch_folder(struct janitor *janitor, const char *path);
void janitor_watch_child(struct janitor *janitor, const struct child *child);
void janitor_watch_keyboard(struct janitor *janitor, const struct keyboard *keyboard);

/* While this is set Ctrl-C is meant for a pager, and conv lets it pass. */
void janitor_ignore_interrupts(struct janitor *janitor, bool ignores);
