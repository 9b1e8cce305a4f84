needs = [hostfile_dep, benchmark_options_dep, dependency('jansson')]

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
    'printable.c',
    'sizes.c',
    dependencies: needs),
  dependencies: needs)
