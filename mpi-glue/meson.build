mpi_glue_dep = declare_dependency(dependencies: hostfile_dep)

subdir('allreduce')
