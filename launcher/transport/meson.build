launcher_sources += files(
  'image.c',
  'requirement.c')
