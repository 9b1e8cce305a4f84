hostfile_library = static_library('hostfile',
  'allocation.c',
  'columns.c',
  'entry.c',
  'groups.c',
  'host.c',
  'hostlist.c',
  'hostset.c',
  'placement.c',
  'range.c',
  'rankset.c',
  'words.c',
  dependencies: base_dep)

hostfile_dep = declare_dependency(link_with: hostfile_library, dependencies: base_dep)
