needs = [launch_dep, cc.find_library('m')]

bench_dep = declare_dependency(
  link_with: static_library('bench',
    'chart.c',
    'obstacle.c',
    'problems.c',
    'reading.c',
    dependencies: needs),
  dependencies: needs)
