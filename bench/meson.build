alias_target(
  'benchmarks',
  dwatch,
  executable(
    'load', 'loads.c', 'crowd.c', '../tests/work/main.c',
    include_directories: test_includes,
    dependencies: dependency('threads'),
    link_args: '-static',
    build_by_default: false,
  ),
  executable('floor', 'floor.c', dependencies: dependencies, build_by_default: false),
  custom_target(
    input: 'floor.bpf.c',
    output: 'floor.bpf.o',
    command: [bpf_cc, '@OUTPUT@', bpf_flags, '@INPUT@'],
  ),
)
