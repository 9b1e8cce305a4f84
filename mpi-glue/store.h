/* The rendezvous store of Horovod's Gloo controller: HTTP requests in, replies out. */
#pragma once

#include <glib.h>

typedef struct Store Store;

/* Takes a Placement for each rank, and the hosts' names by their index. Copies what it needs. */
Store *store_new(const GArray *placements, const char *const *host_names);
void store_free(Store *store);

/* Looks at all that a connection has sent so far. Returns the whole reply, after which the
 * connection is to be closed, or NULL if more must come. Oversized requests get a refusal. */
GString *store_answer(Store *store, const char *request, size_t length);
