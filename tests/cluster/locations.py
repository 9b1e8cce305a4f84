"""Where the cluster finds things on the real machine."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = PACKAGE.parents[1]
CACHE = Path(
    os.environ.get("GPURUN_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpurun-dev"
)
ENGINES = CACHE / "engines"

# Outside /tmp, /var/tmp and every home, which tests remount and expect to find empty.
STATE_PARENT = Path("/var/cache")

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
