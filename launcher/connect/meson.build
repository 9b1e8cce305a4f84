needs = [mpi_glue_dep, output_dep, settings_dep, ssh_dep]

connect_dep = declare_dependency(
  link_with: static_library('connect',
    'bootstrap.c',
    'census.c',
    'connection.c',
    'container.c',
    'engine.c',
    'image.c',
    'pull.c',
    'reach.c',
    'recipe.c',
    'reconnect.c',
    'requirement.c',
    'sshd.c',
    'supplies.c',
    dependencies: needs),
  dependencies: needs)
