/* The lines of NCCL's log that tell of its transport, in the real one's format. */
#pragma once

void log_transport(int rank, int ranks, int gpus_here);

/* Shown with NCCL_DEBUG=WARN too. */
void log_warning(const char *text);
