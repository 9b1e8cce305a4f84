launcher_sources += files(
  'allocation.c',
  'mode.c',
  'plan.c',
  'standalone.c')
