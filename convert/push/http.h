/* Posts to one server, over one connection where it can. */
#pragma once

#include "formats/base/buffer.h"

/* All borrowed. Those that may be null say so. */
struct http_options {
    const char *url;      /* Of the server; it may hold a path, a user and a password. */
    const char *endpoint; /* Added to the path, unless that ends with it. */
    const char *query;    /* Already encoded. */
    const char *user;     /* Or null. */
    const char *password; /* Or null. */
    const char *header;   /* Or null. */
    const char *ca_file;  /* Or null for the system's. */
};

enum http_outcome {
    HTTP_ANSWERED,
    HTTP_UNREACHED, /* Trying again may help. */
    HTTP_HOPELESS,  /* Such as a certificate that is not trusted. */
};

struct http_reply {
    enum http_outcome outcome;
    long status;
    uint64_t retry_after_s; /* 0 if the server did not say. */
    const char *text; /* The start of the body, or what went wrong. Borrowed until the next. */
};

struct http;

MUST_USE struct error *http_create(const struct http_options *options, struct http **http_ret);
void http_destroy(struct http *http);

/* The URL without its secrets and its query, for messages. Borrowed. */
const char *http_name(const struct http *http);

struct http_reply http_post(struct http *http, const struct buffer *body);
