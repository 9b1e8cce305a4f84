launcher_sources += files(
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
  'visit.c')
