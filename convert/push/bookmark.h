/* How much of a rotating recording a server has been sent. It is kept in a file beside it. */
#pragma once

#include "convert/identity.h"
#include "convert/push/upload.h"

struct bookmark {
    char *path;
    int lock_fd;           /* Keeps a second follower from sending everything too. */
    uint64_t number;       /* Of the latest file that was begun; 0 if none was. */
    char recording_id[65]; /* Of that file, to tell it from one that has taken its number. */
    int64_t start_unix_ns; /* Of the latest file that had one. */
    bool is_finished;
    struct upload_position position;
};

/* Each server and service has a bookmark of its own. Call bookmark_deinit even if this fails. */
MUST_USE struct error *bookmark_init(struct bookmark *bookmark, const char *pattern,
                                     const char *server, const char *service);
void bookmark_deinit(struct bookmark *bookmark);

/* Moves to the start of a file. A start of 0 is unknown. */
void bookmark_begin(struct bookmark *bookmark, uint64_t number, const char *recording_id,
                    int64_t start_unix_ns);

/*
 * For a raw file numbered no higher than the bookmark: false if it is a new one, to which a
 * recorder gave the number of a file that had been deleted.
 */
bool bookmark_has_reached(const struct bookmark *bookmark, uint64_t number,
                          const struct identity *file);

MUST_USE struct error *bookmark_save(const struct bookmark *bookmark, struct janitor *janitor);
