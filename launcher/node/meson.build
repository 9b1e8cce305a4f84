wire_dep = declare_dependency(link_with: static_library('wire', 'buffer.c', 'wire.c'))

# Static, so that it runs in any image; the sanitizers cannot be linked that way.
static = get_option('b_sanitize') == 'none' ? ['-static', '-s', '-Wl,--gc-sections'] : []

executable('gpurun-node',
  'applets.c',
  'folders.c',
  'main.c',
  'roles.c',
  'serve.c',
  'sockets.c',
  'spawn.c',
  'streams.c',
  'sweep.c',
  'uplink.c',
  'watchlist.c',
  dependencies: wire_dep,
  link_args: static,
  install: true)
