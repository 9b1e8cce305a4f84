launcher_sources += files(
  'local.c')
