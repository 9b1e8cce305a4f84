cunit = dependency('cunit', required: get_option('tests'))
if not cunit.found()
  subdir_done()
endif

harness_dep = declare_dependency(
  link_with: static_library('harness', 'describe.c', 'harness.c', 'reports.c',
    c_args: '-DSOURCE_ROOT="@0@"'.format(meson.source_root()),
    dependencies: [launcher_dep, cunit]),
  dependencies: [launcher_dep, cunit])

# NAME is test_NAME.c.
units = [
  'arguments',
  'baseline',
  'culprit',
  'fabric',
  'horovod_flags',
  'hostlist',
  'hostset',
  'image',
  'inifile',
  'mpirun',
  'network',
  'options',
  'pictures',
  'placement',
  'program',
  'roster',
  'ssh_config',
  'ssh_faults',
  'ssh_knownhosts',
  'store',
  'variables',
  'wire',
  'yamlfile',
]

foreach name : units
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: harness_dep),
    env: ['UBSAN_OPTIONS=halt_on_error=1', 'G_SLICE=always-malloc'],
    suite: 'unit',
    timeout: 120)
endforeach
