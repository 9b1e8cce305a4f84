/* The little that gpurun asks an SSH agent itself; libssh has it sign. */
#pragma once

#include "base/deadline.h"

/* A blocking socket, or -1. The path may be NULL. */
int agent_connect(const char *path, Deadline deadline);
/* Its public keys in base64, or NULL if no agent answers. */
GPtrArray *agent_list_keys(const char *path, Deadline deadline);
