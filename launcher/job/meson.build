launcher_sources += files(
  'culprit.c',
  'display.c',
  'input.c',
  'job.c',
  'latecomers.c',
  'launch.c',
  'ranks.c',
  'rendezvous.c',
  'runtime.c',
  'stall.c',
  'testimony.c',
  'verdict.c',
  'witness.c')
