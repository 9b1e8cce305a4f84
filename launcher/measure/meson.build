launcher_sources += files(
  'chart.c',
  'diagnosis.c',
  'fabric.c',
  'gauge.c',
  'nccl.c',
  'obstacle.c',
  'problems.c',
  'reading.c',
  'rounds.c',
  'suspects.c',
  'tcp.c')
