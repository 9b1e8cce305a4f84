needs = [cluster_dep]

network_dep = declare_dependency(
  link_with: static_library('network',
    'blame.c',
    'candidate.c',
    'mismatch.c',
    'network.c',
    'trial.c',
    dependencies: needs),
  dependencies: needs)
