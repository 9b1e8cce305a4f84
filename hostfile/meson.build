hostfile_library = static_library('hostfile',
  'allocation.c',
  'entry.c',
  'groups.c',
  'host.c',
  'hostlist.c',
  'hostset.c',
  'match.c',
  'placement.c',
  'range.c',
  'rankset.c',
  'text.c',
  'words.c',
  include_directories: root,
  dependencies: glib)

hostfile_dep = declare_dependency(
  link_with: hostfile_library,
  include_directories: root,
  dependencies: glib)
