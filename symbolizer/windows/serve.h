/* The worker's side of worker.h: another symb.exe, started with this one argument. */
#pragma once

#define WORKER_ARGUMENT "--as-worker"

_Noreturn void worker_serve(void);
