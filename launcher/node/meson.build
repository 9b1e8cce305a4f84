# What the launcher shares with the helper.
wire_dep = declare_dependency(link_with: static_library('wire', 'binary.c', 'buffer.c', 'wire.c'))

node_sources = files(
  'applets.c',
  'folders.c',
  'inspect.c',
  'jobs.c',
  'look.c',
  'main.c',
  'python.c',
  'roles.c',
  'serve.c',
  'sockets.c',
  'spawn.c',
  'streams.c',
  'sweep.c',
  'traffic.c',
  'uplink.c',
  'watchlist.c')
