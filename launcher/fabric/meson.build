needs = [cluster_dep]

fabric_dep = declare_dependency(
  link_with: static_library('fabric',
    'diagnosis.c',
    'fabric.c',
    'gauge.c',
    'nccl.c',
    'rounds.c',
    'suspects.c',
    'tcp.c',
    dependencies: needs),
  dependencies: needs)
