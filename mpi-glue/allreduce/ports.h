/* This host's network ports and their rates, from /sys. */
#pragma once

struct ports {
    int count;
    double bytes_per_second; /* in one direction, together; 0 if a rate is unknown */
    char names[128];
};

/* Each takes the fastest MOST of those that are up and are mentioned in the text NAMED. For RDMA,
 * an empty text means all. */
struct ports ports_of_rdma(const char *named, int most);
struct ports ports_of_sockets(const char *named, int most);
