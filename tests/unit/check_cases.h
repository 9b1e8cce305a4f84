/* The cases of test_checks.c. Each is run as a launch and as gpurun check. */
#pragma once

typedef struct {
    /* Changes to the hosts, as in fake_hosts.h. Without the fault there must be no finding. */
    const char *fault;
    /* "SEVERITY ID HOSTS" for each, with commas; in brackets if only gpurun check finds it. */
    const char *findings;
    /* Part of their "MESSAGE\nfix: FIX\n", where * is any text. */
    const char *words;
    /* Changes that come before the fault. */
    const char *setup;
    /* These get -H qs[2-4]:2 unless they have -H, and -- python3 train.py unless they end in a
     * command. */
    const char *options;
} Case;

/* Each ends with a case of zeros. */
extern const Case gpu_cases[], host_cases[], job_cases[], network_cases[];

/* Hosts on which nothing must be found. */
#define SILENT(changes, ...) \
    { \
        "", "", .setup = changes, __VA_ARGS__ \
    }

#define CONTAINER "--container job "
#define NO_GPUS "no path nvidia-smi; no pci=*; no exists=/dev/nvidiactl; "
#define GEFORCE \
    "gpu name = NVIDIA GeForce RTX 2080 SUPER; gpu memory.total = 8192; gpu memory.used = 214; " \
    "gpu ecc.errors.uncorrected.volatile.total = [N/A]; gpu mig.mode.current = [N/A]; " \
    "gpu retired_pages.pending = [Not Supported]; gpu remapped_rows.pending = [N/A]; " \
    "gpu remapped_rows.failure = [N/A]; gpu clocks_throttle_reasons.active = 0x0000000000000004; " \
    "gpu fabric.state = N/A; gpu fabric.status = N/A; gpu active links = 0; "
#define TORCH \
    "python needs-torch = yes; python loading = torch; python torch = 2.4.0; " \
    "python cuda = 12.1; python gpus = 2; python nccl = 2.20.5; "
