needs = [hostfile_dep, dependency('jansson'), cc.find_library('m')]

report_dep = declare_dependency(
  link_with: static_library('report',
    'baseline.c',
    'baseline_links.c',
    'baseline_sizes.c',
    'figures.c',
    'finding.c',
    'json.c',
    'linkmap.c',
    'linktable.c',
    'page.c',
    'page_bench.c',
    'page_links.c',
    'sizes.c',
    '../../mpi-glue/allreduce/units.c',
    'printable.c',
    dependencies: needs),
  dependencies: needs)
