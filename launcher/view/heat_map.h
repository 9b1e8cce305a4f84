/* The links as a picture for the terminal. Pure. */
#pragma once

#include "launcher/view/link_table.h"

/* Marks say all that the colours do. */
char *heat_map(const LinkTable *table, bool coloured);
