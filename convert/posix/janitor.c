/* A thread takes the signals, since a handler could not safely list a folder. */
#include "convert/janitor.h"

#include <pthread.h>
#include <signal.h>

#include "formats/base/folder.h"

/* Sent to the thread alone. The default answer to it is none, so a stray one is harmless. */
#define WAKE_SIGNAL SIGURG

struct janitor {
    pthread_t thread;
    sigset_t signals;
    pthread_mutex_t lock; /* Guards the rest. */
    bool is_dismissed;
    const char *file;
    const char *folder;
    struct child child;
    const struct keyboard *keyboard;
    bool ignores_interrupts;
};

static void clear_up_and_end(struct janitor *janitor, int number)
{
    if (janitor->keyboard)
        keyboard_restore(janitor->keyboard);
    child_terminate(&janitor->child);
    child_wait(&janitor->child);
    if (janitor->file)
        file_remove(janitor->file);
    if (janitor->folder)
        temporary_folder_remove(janitor->folder);
    pthread_sigmask(SIG_UNBLOCK, &janitor->signals, NULL);
    raise(number);
    _Exit(128 + number); /* The first process of a container survives its own signal. */
}

static void *wait_for_signals(void *context)
{
    struct janitor *janitor = context;
    int number;
    for (bool is_dismissed = false; !is_dismissed && sigwait(&janitor->signals, &number) == 0;) {
        pthread_mutex_lock(&janitor->lock);
        if (number != WAKE_SIGNAL && !(number == SIGINT && janitor->ignores_interrupts))
            clear_up_and_end(janitor, number);
        is_dismissed = janitor->is_dismissed;
        pthread_mutex_unlock(&janitor->lock);
    }
    return NULL;
}

struct error *janitor_create(struct janitor **janitor_ret)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP};
    AUTO_FREE struct janitor *janitor = calloc(1, sizeof(*janitor));
    if (!janitor)
        return error_no_memory();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&janitor->signals);
    sigaddset(&janitor->signals, WAKE_SIGNAL);
    for (size_t i = 0; i < ARRAY_COUNT(fatal); i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&janitor->signals, fatal[i]);
    }
    pthread_sigmask(SIG_BLOCK, &janitor->signals, NULL);
    pthread_mutex_init(&janitor->lock, NULL);
    int cause = pthread_create(&janitor->thread, NULL, wait_for_signals, janitor);
    if (cause)
        return error_errno(cause, "cannot start a thread");
    *janitor_ret = TAKE(janitor);
    return NULL;
}

void janitor_destroy(struct janitor *janitor)
{
    if (!janitor)
        return;
    pthread_mutex_lock(&janitor->lock);
    janitor->is_dismissed = true;
    pthread_kill(janitor->thread, WAKE_SIGNAL);
    pthread_mutex_unlock(&janitor->lock);
    pthread_join(janitor->thread, NULL);
    pthread_mutex_destroy(&janitor->lock);
    free(janitor);
}

void janitor_watch_file(struct janitor *janitor, const char *path)
{
    pthread_mutex_lock(&janitor->lock);
    janitor->file = path;
    pthread_mutex_unlock(&janitor->lock);
}

void janitor_watch_folder(struct janitor *janitor, const char *path)
{
    pthread_mutex_lock(&janitor->lock);
    janitor->folder = path;
    pthread_mutex_unlock(&janitor->lock);
}

void janitor_watch_child(struct janitor *janitor, const struct child *child)
{
    pthread_mutex_lock(&janitor->lock);
    janitor->child = (struct child){child ? child->handle : 0, -1, -1};
    pthread_mutex_unlock(&janitor->lock);
}

void janitor_watch_keyboard(struct janitor *janitor, const struct keyboard *keyboard)
{
    pthread_mutex_lock(&janitor->lock);
    janitor->keyboard = keyboard;
    pthread_mutex_unlock(&janitor->lock);
}

void janitor_ignore_interrupts(struct janitor *janitor, bool ignores)
{
    pthread_mutex_lock(&janitor->lock);
    janitor->ignores_interrupts = ignores;
    pthread_mutex_unlock(&janitor->lock);
}
