/*
 * The invoking user: whoever ran this program through sudo. Without sudo there is none, and nothing
 * here changes anything. Each system implements this in its own folder.
 */
#pragma once

#include <stdbool.h>

#include "formats/base/error.h"

/* Whether this process is root, and sudo was run by someone else. */
bool user_is_behind_sudo(void);

/* Whether there is an invoking user, who may run the program, or make files beside the path. */
bool user_invoker_can_run(const char *program);
bool user_invoker_can_write_beside(const char *path);

/*
 * Takes on the invoking user's identity and home folder, for all threads and for the programs that
 * they start. Only this process can go back.
 */
MUST_USE struct error *user_act_as_invoker(void);

/* Goes back to being root. False if it was not acting as the invoking user. */
bool user_act_as_root(void);

/* Becomes the invoking user with no way back, if it can. */
void user_stay_invoker(void);
