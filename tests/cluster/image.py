"""The images' files, as tar archives."""

import functools
import io
import subprocess
import tarfile
from pathlib import Path

from .base_files import BASE_FILES
from .locations import ENGINES

_FOLDERS = {
    0o755: "usr etc etc/ssh run var var/log home opt/image/bin opt/image/lib workspace",
    0o700: "root",
    0o1777: "tmp var/tmp",
}
_BORROWED = (
    "bin sbin lib lib64 etc/alternatives etc/ld.so.* etc/openmpi etc/libibverbs.d etc/python3* "
    "etc/protocols etc/services etc/login.defs etc/os-release etc/pam.d etc/security"
)
_SSHD_CONFIG = "UsePAM yes\nAcceptEnv LANG LC_*\n"


def _add_folders(tar, by_mode):
    for mode, folders in by_mode.items():
        for folder in folders.split():
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, mode
            tar.addfile(entry)


@functools.lru_cache(maxsize=None)
def skeleton():
    """/etc and empty folders, with the machine's /usr to be mounted into it."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        _add_folders(tar, _FOLDERS)
        for pattern in _BORROWED.split():
            for path in Path("/").glob(pattern):
                tar.add(path)
        for name, text in {**BASE_FILES, "/etc/ssh/sshd_config": _SSHD_CONFIG}.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


def busybox(extra=b""):
    """A static BusyBox, with no C library, sshd or MPI. `extra` is the contents of /extra."""
    archive = io.BytesIO()
    program = next(ENGINES.glob("**/bin/busybox"))
    with tarfile.open(fileobj=archive, mode="w") as tar:
        _add_folders(tar, {0o755: "bin", 0o1777: "tmp"})
        tar.add(program, "bin/busybox")
        listing = subprocess.run([program, "--list"], capture_output=True, text=True, check=True)
        for name in set(listing.stdout.split()) - {"busybox"}:
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(entry)
        entry = tarfile.TarInfo("extra")
        entry.size = len(extra)
        tar.addfile(entry, io.BytesIO(extra))
    return archive.getvalue()
