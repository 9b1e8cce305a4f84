needs = [health_dep]

cluster_dep = declare_dependency(
  link_with: static_library('cluster',
    'cluster.c',
    'heartbeat.c',
    dependencies: needs),
  dependencies: needs)
