/* The size of the terminal that a rank gets as its stdout. */
#pragma once

#include <sys/ioctl.h>

/* That of gpurun's own terminal, less the columns that are put before each line. Without a
 * terminal it is COLUMNS by LINES, or 80 by 24. */
struct winsize terminal_size(unsigned prefix_width);
