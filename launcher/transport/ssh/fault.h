/* Why a login failed, whichever way it was tried, and how to tell the user. */
#pragma once

#include "launcher/transport/ssh/config.h"
#include "launcher/transport/ssh/keyring.h"

typedef enum {
    FAULT_NONE,
    FAULT_CONFIG,
    FAULT_KEY_FILE,
    FAULT_KEY_EXPOSED, /* the detail is its path */
    FAULT_PROGRAM,
    FAULT_NAME,
    FAULT_REFUSED,
    FAULT_UNREACHABLE,
    FAULT_TIMEOUT,
    FAULT_STALLED, /* the host answered, and then the time ran out */
    FAULT_PROXY,
    FAULT_HANDSHAKE,
    FAULT_HOST_KEY_CHANGED, /* the detail is the file that holds the old key */
    FAULT_HOST_KEY_REVOKED,
    FAULT_HOST_KEY_UNKNOWN,
    FAULT_KEYS_REJECTED,
    FAULT_TOO_MANY_KEYS,
    FAULT_PASSWORD_ONLY,
    FAULT_SECOND_FACTOR,
    FAULT_SESSION,
    FAULT_OTHER,
} FaultKind;

typedef struct {
    FaultKind kind;
    char *detail;     /* or NULL */
    char *known_name; /* NULL, or the name under which a changed key is recorded */
} Fault;

/* The detail is copied, and may be NULL. Returns false, for the caller to pass on. */
bool fault_set(Fault *fault, FaultKind kind, const char *detail);
void fault_clear(Fault *fault);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fault, fault_clear)

/* False if the host was not reached or did not answer. */
bool fault_is_denial(const Fault *fault);

/* The keyring is needed only for FAULT_KEYS_REJECTED and FAULT_KEY_EXPOSED. */
Finding *fault_finding(const Fault *fault, const LoginRequest *request, const SshConfig *config,
                       const Keyring *keyring);

/* The ssh command with which the user can try the same login. */
char *fault_ssh_by_hand(const LoginRequest *request, const SshConfig *config);

/* Announces a host key that was seen for the first time. `problem` is why it was not recorded. */
Finding *new_host_key_finding(const char *host, const char *file, const char *problem);
