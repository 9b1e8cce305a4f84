"""Starting a program inside another process's namespaces."""

import ctypes
import os
import subprocess

_libc = ctypes.CDLL(None, use_errno=True)


def _send_children_to(pid_namespace):
    if _libc.setns(pid_namespace.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), pid_namespace.name)


def spawn_inside(proc, argv, **options):
    """Popen in the namespaces of the process whose /proc folder is `proc`.

    `nsenter --pid` would fork and keep signals from the program, so this thread chooses the PID
    namespace itself and the returned process is the program.
    """
    others = {"--mount": "mnt", "--net": "net", "--uts": "uts", "--ipc": "ipc"}
    nsenter = ["nsenter", *(f"{option}={proc}/ns/{kind}" for option, kind in others.items())]
    with open("/proc/self/ns/pid") as ours, open(proc / "ns/pid") as theirs:
        _send_children_to(theirs)
        try:
            return subprocess.Popen([*nsenter, *argv], **options)
        finally:
            _send_children_to(ours)
