needs = [mpi_glue_dep, output_dep, settings_dep, ssh_dep]

connect_dep = declare_dependency(
  link_with: static_library('connect',
    'bootstrap.c',
    'connection.c',
    'container.c',
    'engine.c',
    'reach.c',
    'reconnect.c',
    'sshd.c',
    dependencies: needs),
  dependencies: needs)
