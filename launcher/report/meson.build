report_dep = declare_dependency(
  link_with: static_library('report', 'finding.c', 'printable.c', dependencies: hostfile_dep),
  dependencies: hostfile_dep)
