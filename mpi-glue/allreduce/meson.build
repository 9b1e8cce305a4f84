mpi = dependency('mpi', language: 'c', required: get_option('allreduce'))

if mpi.found()
  allreduce_sources = files(
    'backend_choice.c',
    'deadline.c',
    'element.c',
    'gpu_backend.c',
    'host_backend.c',
    'main.c',
    'nvidia.c',
    'options.c',
    'pattern.c',
    'problem.c',
    'python_nccl.c',
    'sweep.c',
    'table.c',
    'verify.c',
    'world.c')
  if get_option('b_sanitize').contains('address')
    allreduce_sources += files('no_leak_check.c')
  endif
endif
