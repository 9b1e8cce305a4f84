launcher_sources += files(
  'container.c',
  'engine.c',
  'image.c',
  'pull.c',
  'recipe.c',
  'requirement.c',
  'sshd.c',
  'supplies.c')
