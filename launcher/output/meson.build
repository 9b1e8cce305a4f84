needs = [link_dep]

output_dep = declare_dependency(
  link_with: static_library('output',
    'console.c',
    'heatmap.c',
    'lines.c',
    'sink.c',
    'table.c',
    'transcript.c',
    dependencies: needs),
  dependencies: needs)
