"""gpurun bench and gpurun-nccl across test hosts, on host memory and on stand-in GPUs."""


def test_gpurun_nccl_spans_hosts_with_no_mpi(without_mpi, prefix, build):
    result = without_mpi.gpurun(
        *("-H", "qs2:2,qs3:1", "--no-mpi", "--no-tag-output"),
        *("-x", f"LD_LIBRARY_PATH={build}/tests/standins", "-x", "STANDIN_GPUS=2"),
        *(f"{prefix}/bin/gpurun-nccl", "--nccl", f"{build}/tests/standins", "-b", "64K"),
    )
    assert result.returncode == 0, result.stderr
    assert "# Out of bounds values : 0 OK\n" in result.stdout
