/* What Docker or Podman says of a container, and whether a job can run in it. Pure. */
#pragma once

#include "base/stream.h"
#include "launcher/spec/spec.h"
#include "launcher/view/finding.h"

#define ENGINE_FORMAT "{{.State.Status}} {{.HostConfig.NetworkMode}}"

/* The further down, the closer it came. */
typedef enum {
    ENGINE_MISSING,
    ENGINE_DOWN,
    ENGINE_NO_CONTAINER,
    ENGINE_FORBIDDEN,
    ENGINE_STOPPED,
    ENGINE_RUNNING,
} EngineOutcome;

typedef struct {
    EngineOutcome outcome;
    const char *engine;
    char state[32];
    char network[96];
    char trouble[512];
} EngineAnswer;

/* The engines to try, in order. */
char **engine_candidates(const JobSpec *spec);

/* Why one of its commands failed, without the engine's hints and progress. */
char *engine_complaint(const Stream *process);

/* Reads the result of `ENGINE container inspect --format ENGINE_FORMAT NAME`. */
EngineAnswer engine_read(const char *engine, int status, const char *output, const char *trouble);

/* A job on one host `alone` needs no host network. False if an error was added. */
bool engine_check(const EngineAnswer *answer, const Host *host, bool alone, GPtrArray *findings);
