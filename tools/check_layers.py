"""check_layers.py [CHECKOUT]: fails if the #include lines do not all go one way between folders."""

import os
import re
import sys
from pathlib import Path

# These run on the hosts, where there is no GLib.
SELF_CONTAINED = ["mpi-glue/allreduce", "launcher/node"]
# Only the commands choose how hosts are reached.
TRANSPORTS = "launcher/transport/"
TRANSPORT_USERS = (TRANSPORTS, "launcher/commands")
LAUNCHERS_LIBRARIES = re.compile(r"glib\b|gio/|libssh/|jansson\.h|yaml\.h|ini\.h")
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^">]+)')


def layers():
    """Each folder may use those before it."""
    stages = re.findall(r"^subdir\('(.+)'\)", Path("launcher/meson.build").read_text(), re.M)
    first = ["base", "hostfile", "mpi-glue", "mpi-glue/allreduce"]
    return [*first, *(f"launcher/{stage}" for stage in stages), "launcher", "packaging"]


def layer_of(path):
    folder = path.parent.as_posix()
    return next((top for top in SELF_CONTAINED if f"{folder}/".startswith(f"{top}/")), folder)


def objection(source, name, order):
    user = layer_of(source)
    header = next((path for path in (source.parent / name, Path(name)) if path.is_file()), None)
    if not header:
        is_barred = user in SELF_CONTAINED and LAUNCHERS_LIBRARIES.match(name)
        return f"{user}/ runs on the hosts, so it may not use {name}" if is_barred else None
    used = layer_of(Path(os.path.normpath(header)))
    allowed = [user] if user in SELF_CONTAINED else order[: order.index(user) + 1]
    if used.startswith(TRANSPORTS) and not user.startswith(TRANSPORT_USERS) and user != "launcher":
        allowed = []
    return None if used in allowed else f"{user}/ may not use {used}/"


def source_faults(order):
    tops = [folder for folder in order if "/" not in folder]
    for source in sorted(file for top in tops for file in Path(top).rglob("*.[ch]")):
        if layer_of(source) not in order:
            yield f"{source}: {layer_of(source)}/ has no place in the order of folders"
            continue
        for number, line in enumerate(source.read_text().splitlines(), start=1):
            include = INCLUDE.match(line)
            if include and (fault := objection(source, include[1], order)):
                yield f"{source}:{number}: {fault}"


def manual_faults(order):
    page = Path("docs/architecture.md")
    rows = re.findall(
        r"^\| `((?:base|hostfile|mpi-glue|launcher)\S*?)/` \|", page.read_text(), re.M
    )
    expected = [folder for folder in order if folder not in ("launcher", "packaging")]
    if rows != expected:
        yield f"{page}: the table of folders must read {', '.join(expected)}"


if __name__ == "__main__":
    os.chdir(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).resolve().parents[1])
    order = layers()
    sys.exit("\n".join([*source_faults(order), *manual_faults(order)]) or None)
