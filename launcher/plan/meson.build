launcher_sources += files(
  'lineup.c',
  'mode.c',
  'plan.c',
  'standalone.c')
