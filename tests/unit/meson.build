cunit = dependency('cunit', required: get_option('tests'))
if not cunit.found()
  subdir_done()
endif

harness_dep = declare_dependency(
  link_with: static_library('harness', 'harness.c',
    c_args: '-DSOURCE_ROOT="@0@"'.format(meson.source_root()),
    include_directories: root,
    dependencies: [glib, cunit]),
  include_directories: root,
  dependencies: [glib, cunit])

describe_dep = declare_dependency(
  link_with: static_library('describe', 'describe.c', dependencies: [harness_dep, settings_dep]),
  dependencies: settings_dep)

reports_dep = declare_dependency(
  link_with: static_library('reports', 'reports.c', dependencies: [harness_dep, report_dep]),
  dependencies: report_dep)

# NAME is test_NAME.c, followed by what it links.
units = {
  'arguments': [describe_dep],
  'baseline': [reports_dep],
  'culprit': [launch_dep],
  'fabric': [fabric_dep],
  'horovod_flags': [describe_dep],
  'hostlist': [describe_dep],
  'hostset': [describe_dep],
  'image': [connect_dep, describe_dep],
  'inifile': [describe_dep],
  'mpirun': [mpi_glue_dep],
  'network': [network_dep],
  'options': [describe_dep],
  'pictures': [output_dep, reports_dep],
  'placement': [hostfile_dep],
  'program': [mpi_glue_dep],
  'roster': [describe_dep],
  'store': [mpi_glue_dep],
  'variables': [mpi_glue_dep],
  'ssh_config': [ssh_dep],
  'ssh_faults': [ssh_dep],
  'ssh_knownhosts': [ssh_dep],
  'wire': [wire_dep],
  'yamlfile': [describe_dep],
}

foreach name, needs : units
  test(name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: needs + [harness_dep]),
    env: ['UBSAN_OPTIONS=halt_on_error=1', 'G_SLICE=always-malloc'],
    suite: 'unit',
    timeout: 120)
endforeach
