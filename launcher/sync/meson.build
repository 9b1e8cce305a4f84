launcher_sources += files(
  'fetch.c',
  'names.c',
  'snapshot.c',
  'sync.c')
