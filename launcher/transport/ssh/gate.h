/* Limits how many threads do the same thing at once. */
#pragma once

/* Waits until fewer than `width` threads are inside the gate of this name. */
void gate_enter(const char *name, unsigned width);
void gate_leave(const char *name);
