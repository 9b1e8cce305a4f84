project('gpurun', 'c',
  version: '0.1.0',
  meson_version: '>= 0.53',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGPURUN_VERSION="@0@"'.format(meson.project_version()),
  # People build inside old training images, so newer GLib calls must not creep in.
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_64',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_64',
  cc.get_supported_arguments('-Wshadow', '-Wvla', '-Wformat=2', '-Wmissing-prototypes',
                             '-Wno-missing-field-initializers'),
  language: 'c')

root = include_directories('.')
glib = dependency('glib-2.0', version: '>= 2.64')

subdir('hostfile')
subdir('mpi-glue')
subdir('launcher')
subdir('tests')
