needs = [plan_dep]

launch_dep = declare_dependency(
  link_with: static_library('launch',
    'culprit.c',
    'display.c',
    'input.c',
    'job.c',
    'latecomers.c',
    'launch.c',
    'ranks.c',
    'rendezvous.c',
    'runtime.c',
    'stall.c',
    'testimony.c',
    'verdict.c',
    'witness.c',
    dependencies: needs),
  dependencies: needs)
