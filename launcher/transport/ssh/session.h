/* The steps of a libssh login over a connected socket, all under one deadline. */
#pragma once

#include "launcher/transport/ssh/fault.h"
#include "launcher/transport/ssh/watchdog.h"

#include <libssh/libssh.h>

typedef struct {
    ssh_session ssh;
    ssh_channel channel;
    int socket; /* libssh has a copy, which it closes when it likes */
    Deadline deadline;
    Watchdog *watchdog;
} Session;

typedef enum {
    OFFER_NOTHING, /* to learn which methods the server takes */
    OFFER_KEY,
    OFFER_AGENT, /* each of its keys */
} Offer;

/* Takes the socket. libssh will read no file of the user's. */
Session *session_new(int socket, const char *user, Deadline deadline);
bool session_handshake(Session *session, Fault *fault);
/* Returns SSH_AUTH_SUCCESS, _DENIED, _PARTIAL or _ERROR. The key is for OFFER_KEY. */
int session_offer(Session *session, Offer offer, ssh_key key);
bool session_execute(Session *session, const char *command, Fault *fault);
/* Lifts the deadline. False if it had passed, and the connection is cut. */
bool session_end_login(Session *session);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* "TYPE BASE64", or NULL. */
char *session_host_key(const Session *session);
char *public_key_text(ssh_key key);
