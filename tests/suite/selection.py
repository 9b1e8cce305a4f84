"""Which tests are everyday ones: those that `./dev test` runs without --all."""

import pytest

# Everyday runs leave out these files, tests marked slow, and cases with one of these parameters.
# The mark `everyday` brings a test back in.
OTHER_FILES = {"test_cluster.py", "test_install.py"}
OTHER_WAYS = {"openmpi5", "mpich", "container", "gloo", "no-mpi", "podman"}


def is_everyday(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return not (
        item.path.name in OTHER_FILES
        or item.get_closest_marker("slow")
        or any(isinstance(value, str) and value in OTHER_WAYS for value in parameters)
    )


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="do not stop at the everyday tests")


def pytest_configure(config):
    option = config.option
    if not (option.all or option.file_or_dir or option.keyword or option.markexpr):
        option.markexpr = "everyday"


def pytest_itemcollected(item):
    if is_everyday(item):
        item.add_marker(pytest.mark.everyday)
