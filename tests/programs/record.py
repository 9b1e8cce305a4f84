"""record.py FOLDER [ARGUMENT...]: saves what this rank sees as a file in the folder."""

import marshal
import os
import sys


def words_of(path):
    with open(path, "rb") as file:
        return [os.fsdecode(word) for word in file.read().split(b"\0")[:-1]]


host = os.uname().nodename
seen = {
    "host": host,
    "arguments": sys.argv[2:],
    # Python adds to os.environ as it starts.
    "env": dict(entry.split("=", 1) for entry in words_of("/proc/self/environ")),
    "folder": os.getcwd(),
    "cpus": os.sched_getaffinity(0),
}
with open(f"{sys.argv[1]}/{host}.{os.getpid()}", "wb") as record:
    marshal.dump(seen, record)
