needs = [plan_dep, cc.find_library('m')]

checks_dep = declare_dependency(
  link_with: static_library('checks',
    'checks.c',
    'devices.c',
    'frameworks.c',
    'gpu_driver.c',
    'gpu_faults.c',
    'gpu_links.c',
    'gpu_use.c',
    'host.c',
    'image.c',
    'inquiry.c',
    'job.c',
    'leftovers.c',
    'mpi.c',
    'names.c',
    'nccl_filter.c',
    'net.c',
    'rdma.c',
    dependencies: needs),
  dependencies: needs)
