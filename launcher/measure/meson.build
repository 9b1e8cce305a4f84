launcher_sources += files(
  'bench_listener.c',
  'bench_options.c',
  'bench_program.c',
  'benchmark_reader.c',
  'links_diagnosis.c',
  'links_measure.c',
  'links_nccl.c',
  'links_pair.c',
  'links_rounds.c',
  'links_slow.c',
  'links_tcp.c')
