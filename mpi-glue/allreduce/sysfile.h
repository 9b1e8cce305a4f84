/* Numbers in the small files of /sys and /proc. */
#pragma once

/* The first number above 0 that follows LABEL at the start of a line of FOLDER/NAME, else 0. It may
 * be hexadecimal. */
double sysfile_number(const char *folder, const char *name, const char *label);
