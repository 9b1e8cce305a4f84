share = get_option('datadir')
manual = share / 'doc/gpurun'

install_data('../README.md', install_dir: manual)
foreach folder : ['docs', 'examples']
  install_subdir('..' / folder,
    strip_directory: true, exclude_directories: '__pycache__', install_dir: manual / folder)
endforeach

# The generator must run here.
if meson.is_cross_build()
  subdir_done()
endif

generate = executable('generate', 'bash.c', 'generate.c', 'man.c', 'usage.c', 'zsh.c',
  c_args: '-DMANUAL_FOLDER="@0@"'.format(get_option('prefix') / manual),
  dependencies: launcher_dep)

# FORMAT: its template, what is made of that, and where it goes.
generated = {
  'man': ['gpurun.1.in', 'gpurun.1', get_option('mandir') / 'man1'],
  'bash': ['completion.bash', 'gpurun.bash', share / 'bash-completion/completions'],
  'zsh': ['completion.zsh', '_gpurun', share / 'zsh/site-functions'],
}

foreach format, paths : generated
  custom_target(format,
    input: paths[0], output: paths[1], command: [generate, format, '@INPUT@'], capture: true,
    install: true, install_dir: paths[2])
endforeach
