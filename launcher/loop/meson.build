needs = [hostfile_dep]

loop_dep = declare_dependency(
  link_with: static_library('loop',
    'deadline.c',
    'signals.c',
    'task.c',
    dependencies: needs),
  dependencies: needs)
