sources = []
subdir('analyze')
subdir('base')
subdir('catalog')
subdir('cli')
subdir('d')
subdir('fact')
subdir('hook')
subdir('kernel')
subdir('load')
subdir('output')
subdir('profile')
subdir('provider')
subdir('reason')
subdir('report')
subdir('rules')
subdir('resolve')
subdir('run')
subdir('system')
subdir('track')

includes = include_directories('.')
bpf_cc = [files('../tools/bpf-cc'), find_program('clang'), find_program('llvm-strip')]
zstd = [find_program('zstd'), '-qc', '--no-check', get_option('debug') ? '-3' : '-19']
bpf_flags = ['-Wall', '-Wextra', '-Wno-unused-parameter', '-Wno-missing-field-initializers']
if get_option('werror')
  bpf_flags += '-Werror'
endif
# BTF quotes each source line for the verifier's log, unless clang cannot find the source. That is a
# third of the objects' size.
if not get_option('debug')
  bpf_flags += [
    '-fdebug-prefix-map=@0@=/nonexistent'.format(meson.project_source_root()),
    '-fdebug-compilation-dir=/nonexistent',
    '-gno-column-info',
  ]
endif

objects = []
compiled = {}
foreach name : providers + trackers + 'extras'
  stem = 'bpf' / name
  if name != 'extras'
    stem = (name in trackers ? 'track' : 'provider') / name / name
    sources += files(stem + '.c')
  endif
  if get_option('bpf_from') != ''
    objects += files(get_option('bpf_from') / 'src' / name + '.bpf.o.zst')
    continue
  endif
  compiled += {name: custom_target(
    input: stem + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [
      bpf_cc, '@OUTPUT@', bpf_flags, '-I' + meson.current_source_dir(),
      '-MD', '-MF', '@DEPFILE@', '@INPUT@',
    ],
  )}
endforeach
# object_unpack() in load/hooks.c undoes this.
foreach name, object : compiled
  objects += custom_target(
    input: object,
    output: name + '.bpf.o.zst',
    command: [zstd, name == 'dtrace' ? [] : ['-D', compiled['dtrace']], '@INPUT@'],
    capture: true,
  )
endforeach

# The numbers of the native calls, and of those that 32-bit programs make.
call_headers = {
  'x86_64': ['asm/unistd_64.h', 'asm/unistd_32.h'],
  'aarch64': ['asm/unistd.h', get_option('arm32_calls')],
}
if host_machine.cpu_family() not in call_headers
  error('dwatch knows the registers of x86-64 and arm64 only; see src/bpf/registers.h')
endif

generated = [
  custom_target(
    output: 'providers.c',
    command: [files('../tools/providers'), providers, trackers],
    capture: true,
  ),
  custom_target(
    output: 'syscall_numbers.h',
    command: [files('../tools/syscalls'), call_headers[host_machine.cpu_family()], cc.cmd_array()],
    capture: true,
  ),
]
embedded = {
  'includes': included_files,
  'lib': library_files,
  'objects': objects,
  'profiles': profile_files,
  'tables': table_files,
  'web': web_files,
}
foreach list, inputs : embedded
  generated += custom_target(
    input: inputs,
    output: 'embedded_@0@.c'.format(list),
    command: [files('../tools/embed'), list, '@INPUT@'],
    capture: true,
  )
endforeach

engine = static_library(
  'engine', sources, generated,
  include_directories: includes,
  dependencies: dependencies,
)
