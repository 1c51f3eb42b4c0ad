#include "convert/console.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "formats/base/file.h"

struct keyboard {
    int fd;
    struct termios usual;
};

/* A job in the background is stopped if it reads the terminal or changes its settings. */
static bool is_in_foreground(const struct keyboard *keyboard)
{
    return tcgetpgrp(keyboard->fd) == getpgrp();
}

struct keyboard *keyboard_open(void)
{
    AUTO_FREE struct keyboard *keyboard = malloc(sizeof(*keyboard));
    if (!keyboard)
        return NULL;
    keyboard->fd = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (is_in_foreground(keyboard) && tcgetattr(keyboard->fd, &keyboard->usual) == 0)
        return TAKE(keyboard);
    file_close(&keyboard->fd);
    return NULL;
}

void keyboard_restore(const struct keyboard *keyboard)
{
    if (is_in_foreground(keyboard))
        tcsetattr(keyboard->fd, TCSANOW, &keyboard->usual);
}

void keyboard_close(struct keyboard *keyboard)
{
    if (!keyboard)
        return;
    keyboard_restore(keyboard);
    file_close(&keyboard->fd);
    free(keyboard);
}

int keyboard_wait(struct keyboard *keyboard, int pipe_fd, int timeout_ms)
{
    /* Set each time, because the shell puts its own settings back after Ctrl-Z. */
    struct termios by_key = keyboard->usual;
    by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    by_key.c_cc[VMIN] = 1;
    by_key.c_cc[VTIME] = 0;
    bool has_keys = is_in_foreground(keyboard) && tcsetattr(keyboard->fd, TCSANOW, &by_key) == 0;
    struct pollfd watched[] = {{has_keys ? keyboard->fd : -1, POLLIN, 0}, {pipe_fd, POLLIN, 0}};
    poll(watched, ARRAY_COUNT(watched), timeout_ms);
    unsigned char key;
    if (watched[0].revents && read(keyboard->fd, &key, 1) == 1)
        return key;
    return watched[1].revents ? KEYBOARD_PIPE_READY : KEYBOARD_TIMED_OUT;
}

bool pager_find(struct pager_command *command_ret)
{
    const char *pager = getenv("PAGER");
    const char *terminal = getenv("TERM");
    *command_ret = (struct pager_command){{"/bin/sh", "-c", pager ? pager : "less"}};
    /* A pager can start a shell, which someone who may only run conv through sudo must not get. */
    if (getuid() == 0 || geteuid() == 0 || (pager && !*pager) ||
        (terminal && strcmp(terminal, "dumb") == 0))
        return false;
    /* Colour passes through, and the text stays on the screen afterwards. */
    return setenv("LESS", "RX", false) == 0;
}
