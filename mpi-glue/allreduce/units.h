/* Figures in a few characters, for people. */
#pragma once

/* Returned by value, so that a call can be an argument: printf("%s", units_size(n).text). */
struct figure {
    char text[32];
};

/* "512", "64K", "1.5G": as -b and -e take them. */
struct figure units_size(double bytes);
/* "11.7 GB/s" */
struct figure units_rate(double bytes_per_second);
/* "8.2 ms" */
struct figure units_time(double seconds);
