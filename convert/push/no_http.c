/* For builds without libcurl's headers. */
#include "convert/push/http.h"

struct error *http_create(const struct http_options *options, struct http **http_ret)
{
    (void)options;
    *http_ret = NULL;
    return error_new("this conv cannot push: build it with libcurl4-openssl-dev installed");
}

void http_destroy(struct http *http)
{
    (void)http;
}

const char *http_name(const struct http *http)
{
    (void)http;
    return "";
}

struct http_reply http_post(struct http *http, const struct buffer *body)
{
    (void)http;
    (void)body;
    return (struct http_reply){.outcome = HTTP_HOPELESS, .text = "there is no libcurl"};
}
