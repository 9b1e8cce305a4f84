needs = [cluster_dep]

plan_dep = declare_dependency(
  link_with: static_library('plan',
    'lineup.c',
    'mode.c',
    'plan.c',
    'standalone.c',
    dependencies: needs),
  dependencies: needs)
