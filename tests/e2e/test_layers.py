"""The lint that keeps the folders depending on each other one way."""

import subprocess
import sys

import pytest

from cluster import CHECKOUT

FOLDERS = "base hostfile mpi-glue mpi-glue/allreduce launcher/node launcher/fleet"
SOUND_TREE = {
    "docs/architecture.md": "".join(f"| `{folder}/` |\n" for folder in FOLDERS.split()),
    "hostfile/host.h": "#include <glib.h>\n",
    "launcher/fleet/node.h": '#include "hostfile/host.h"\n#include "launcher/node/wire.h"\n',
    "launcher/main.c": '#include "launcher/fleet/node.h"\n',
    "launcher/meson.build": "subdir('node')\nsubdir('fleet')\n",
    "launcher/node/wire.h": "#include <stdint.h>\n",
    "mpi-glue/allreduce/tcp/place.c": '#include "../world.h"\n',
    "mpi-glue/allreduce/world.h": "",
    "mpi-glue/argv.h": '#include "hostfile/host.h"\n',
}


def lint(folder, changes):
    for name, text in {**SOUND_TREE, **changes}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, CHECKOUT / "tools/check_layers.py", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == bool(result.stderr)
    return result.stderr


def test_a_sound_tree_passes(tmp_path):
    assert lint(tmp_path, {}) == ""


@pytest.mark.parametrize(
    ("file", "header", "words"),
    [
        ("hostfile/a.c", '"mpi-glue/argv.h"', "hostfile/ may not use mpi-glue/"),
        ("mpi-glue/a.c", "<launcher/fleet/node.h>", "mpi-glue/ may not use launcher/fleet/"),
        ("launcher/node/a.c", '"../fleet/node.h"', "launcher/node/ may not use launcher/fleet/"),
        ("launcher/node/a.c", '"hostfile/host.h"', "launcher/node/ may not use hostfile/"),
        ("mpi-glue/allreduce/tcp/a.c", "<glib.h>", "may not use glib.h"),
    ],
)
def test_a_wrong_include_is_named_by_its_line(tmp_path, file, header, words):
    faults = lint(tmp_path, {file: f"\n#include {header}\n"})
    assert faults.startswith(f"{file}:2: ")
    assert words in faults


def test_only_the_commands_know_a_transport(tmp_path):
    order = "".join(f"subdir('{name}')\n" for name in ("transport/ssh", "job", "commands"))
    include = '#include "launcher/transport/ssh/login.h"\n'
    users = {"launcher/job/a.c": include, "launcher/commands/a.c": include}
    faults = lint(
        tmp_path, {"launcher/meson.build": order, "launcher/transport/ssh/login.h": "", **users}
    )
    assert "launcher/job/ may not use launcher/transport/ssh/" in faults
    assert "launcher/commands/a.c" not in faults


def test_a_new_folder_needs_a_place(tmp_path):
    assert "launcher/new/ has no place" in lint(tmp_path, {"launcher/new/a.c": ""})


def test_the_build_sets_the_order_and_the_manual_must_agree(tmp_path):
    faults = lint(tmp_path, {"launcher/meson.build": "subdir('fleet')\nsubdir('node')\n"})
    assert "launcher/fleet/ may not use launcher/node/" in faults
    assert "mpi-glue/allreduce, launcher/fleet, launcher/node" in faults
