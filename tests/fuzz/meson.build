if get_option('tests').disabled()
  subdir_done()
endif

# NAME is NAME.c, and corpus/NAME has its seeds and the inputs that once broke it.
targets = {
  'host_output': [checks_dep, launch_dep, network_dep],
  'hosts': [settings_dep],
  'wire': [link_dep],
}

foreach name, needs : targets
  if get_option('libfuzzer')
    executable('fuzz_' + name, name + '.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
  else
    test('corpus of ' + name,
      executable('replay_' + name, name + '.c', 'replay.c', dependencies: needs),
      args: meson.current_source_dir() / 'corpus' / name,
      env: ['UBSAN_OPTIONS=halt_on_error=1', 'G_SLICE=always-malloc'],
      suite: 'unit',
      timeout: 120)
  endif
endforeach
