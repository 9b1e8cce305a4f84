launcher_sources += files(
  'fetch.c',
  'git.c',
  'names.c',
  'snapshot.c',
  'sync.c')
