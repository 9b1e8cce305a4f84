ssh_libraries = [loop_dep, mpi_glue_dep, report_dep, dependency('libssh', version: '>= 0.9'), dependency('threads')]

ssh_library = static_library('login',
  'agent.c',
  'child.c',
  'complaint.c',
  'config.c',
  'dial.c',
  'direct.c',
  'external.c',
  'fault.c',
  'gate.c',
  'jobkey.c',
  'keyring.c',
  'knownhosts.c',
  'local.c',
  'login.c',
  'pump.c',
  'resolve.c',
  'session.c',
  'tail.c',
  'watchdog.c',
  dependencies: ssh_libraries)

ssh_dep = declare_dependency(link_with: ssh_library, dependencies: ssh_libraries)
