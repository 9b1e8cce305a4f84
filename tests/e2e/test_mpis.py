"""Open MPI 4, Open MPI 5 and MPICH, each for real."""

import pytest

from modes import MPIS, NAMES, UNEVEN, Mode, assert_summed


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster("qs2", "qs3")


@pytest.fixture(params=MPIS)
def mpi(request, cluster, peers):
    return Mode(request.param, cluster, peers)


def test_the_mpirun_on_path_runs_uneven_slots(mpi, cluster):
    result = mpi.gpurun(*UNEVEN, mpi.sum_program())
    assert_summed(result)
    assert result.stderr.endswith(f"with {NAMES[mpi.name]}\n")
    assert cluster.leftovers() == []
