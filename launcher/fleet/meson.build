launcher_sources += files(
  'bootstrap.c',
  'census.c',
  'cluster.c',
  'connection.c',
  'heartbeat.c',
  'helper.c',
  'reach.c',
  'reconnect.c',
  'remote.c',
  'shipment.c',
  'socket.c',
  'tunnel.c')
