needs = [loop_dep, report_dep, wire_dep]

link_dep = declare_dependency(
  link_with: static_library('link',
    'node.c',
    'remote.c',
    'shipment.c',
    'socket.c',
    'stream.c',
    'tunnel.c',
    dependencies: needs),
  dependencies: needs)
