/* A message to or from a worker is its size in 8 bytes and then its content. */
#pragma once

#include "formats/base/buffer.h"

bool worker_send(int fd, const struct buffer *message);

/* Replaces the message. */
MUST_USE bool worker_receive(int fd, struct buffer *message);
