needs = [facts_dep]

health_dep = declare_dependency(
  link_with: static_library('health',
    'exam.c',
    'gpus.c',
    'health.c',
    'looks.c',
    'python.c',
    'readings.c',
    dependencies: needs),
  dependencies: needs)
