/* Pyroscope's rules for one upload: what fits, how to ask, and what its answers mean. */
#pragma once

#include "convert/push/http.h"
#include "convert/session.h"

/* How far the sending of a profile has come. It starts zeroed. */
struct upload_position {
    uint64_t total; /* The first of the profile's totals that is still to send. */
    uint64_t part;
};

/* Takes the credentials and the tenant from the environment. */
MUST_USE struct error *upload_connect(const struct options *options, struct http **http_ret);

/*
 * Sends the next part, trying again where that may help: without end if `options` says to follow.
 * *position moves on unless there is an error. If the server will never take the part, *refusal_ret
 * says why, and *position moves past all that it would refuse for that reason.
 */
MUST_USE struct error *upload_part(struct http *http, const struct options *options,
                                   const struct profile *profile, struct upload_position *position,
                                   struct error **refusal_ret);
