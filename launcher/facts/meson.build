needs = [connect_dep]

facts_dep = declare_dependency(
  link_with: static_library('facts',
    'command.c',
    'facts.c',
    'horovod.c',
    'interface.c',
    'programs.c',
    'slots.c',
    'workdir.c',
    dependencies: needs),
  dependencies: needs)
