/* Reaches a host by an SSH login, unless that would only lead back to this user and machine. */
#pragma once

#include "launcher/transport/ssh/login.h"
#include "launcher/transport/transport.h"

Transport *ssh_transport_new(const JobSpec *spec, const Host *host, HostRole role);

/* The stdin and stdout of a login's command. It takes the login, and only a task may close it. */
Stream *ssh_stream_new(Login *login);
