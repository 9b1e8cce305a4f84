needs = [bench_dep, checks_dep, fabric_dep, network_dep]

commands_dep = declare_dependency(
  link_with: static_library('commands',
    'attempt.c',
    'bench.c',
    'check.c',
    'check_build.c',
    'hosts.c',
    'interruption.c',
    'jobs.c',
    'links.c',
    'records.c',
    'run.c',
    'triage.c',
    'visit.c',
    dependencies: needs),
  dependencies: needs)
