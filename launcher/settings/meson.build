# Older inih releases have no pkg-config file.
settings_libraries = [mpi_glue_dep, benchmark_options_dep,
                      cc.find_library('inih'), dependency('yaml-0.1')]

settings_library = static_library('settings',
  'arguments.c',
  'choice.c',
  'conceal.c',
  'draft.c',
  'file.c',
  'flag.c',
  'help.c',
  'inifile.c',
  'inisyntax.c',
  'options.c',
  'roster.c',
  'scheduler.c',
  'scope.c',
  'settings.c',
  'suggest.c',
  'value.c',
  'volume.c',
  'yamlfile.c',
  dependencies: settings_libraries)

settings_dep = declare_dependency(link_with: settings_library, dependencies: settings_libraries)
