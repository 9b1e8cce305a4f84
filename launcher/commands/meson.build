needs = [checks_dep, launch_dep, network_dep]

commands_dep = declare_dependency(
  link_with: static_library('commands',
    'check.c',
    'check_build.c',
    'hosts.c',
    'interruption.c',
    'jobs.c',
    'run.c',
    'triage.c',
    'visit.c',
    dependencies: needs),
  dependencies: needs)
