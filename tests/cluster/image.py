"""The skeleton image: /etc and empty folders, with the machine's /usr to be mounted into it."""

import functools
import io
import tarfile
from pathlib import Path

from .base_files import BASE_FILES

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


@functools.lru_cache(maxsize=None)
def skeleton():
    """The image as a tar archive."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for mode, folders in _FOLDERS.items():
            for folder in folders.split():
                entry = tarfile.TarInfo(folder)
                entry.type, entry.mode = tarfile.DIRTYPE, mode
                tar.addfile(entry)
        for pattern in _BORROWED.split():
            for path in Path("/").glob(pattern):
                tar.add(path)
        for name, text in {**BASE_FILES, "/etc/ssh/sshd_config": _SSHD_CONFIG}.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()
