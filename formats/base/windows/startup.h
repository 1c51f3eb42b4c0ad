/* Every program starts with binary standard streams, on a console that shows UTF-8 and colour. */
#pragma once

/* Puts the console back as it was found. Exit does so too; call it before sharing the console. */
void startup_restore_console(void);
