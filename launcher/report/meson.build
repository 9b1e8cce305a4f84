needs = [hostfile_dep, dependency('jansson')]

report_dep = declare_dependency(
  link_with: static_library('report',
    'finding.c',
    'json.c',
    'printable.c',
    dependencies: needs),
  dependencies: needs)
