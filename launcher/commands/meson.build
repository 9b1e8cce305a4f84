launcher_sources += files(
  'attempt.c',
  'bench.c',
  'check.c',
  'check_build.c',
  'context.c',
  'fetch.c',
  'healthy_hosts.c',
  'hosts.c',
  'interruption.c',
  'jobs.c',
  'links.c',
  'preflight.c',
  'run.c')
