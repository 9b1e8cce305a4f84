launcher_sources += files(
  'container.c',
  'engine.c',
  'kept.c',
  'pull.c',
  'recipe.c',
  'sshd.c',
  'start.c',
  'supplies.c')
