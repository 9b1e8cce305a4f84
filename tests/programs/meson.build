# Tests compile it themselves, once for each MPI. This is for the linter.
if mpi.found()
  executable('mpi_job', 'mpi_job.c', dependencies: mpi, build_by_default: false)
endif
