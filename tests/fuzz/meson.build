# Only the layers that read D, recordings and symbols are instrumented; the rest comes from the engine as it is. Comparisons
# and the stack's depth are not traced, since addresses would make one run differ from the next.
fuzz_cc = [
  find_program('clang'), '-g', '-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all',
  '-fno-sanitize-coverage=trace-cmp,stack-depth',
]
instrument = [
  fuzz_cc, '-std=gnu11', '-D_GNU_SOURCE', '-D__SANITIZE_ADDRESS__', '-DDATADIR="/nonexistent"',
  '-I' + meson.project_source_root() / 'src', '-I' + meson.project_source_root() / 'tests',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]

fs = import('fs')
fuzz_targets = ['dns', 'profile', 'recording', 'script', 'symbols']
instrumented_folders = [
  'analyze', 'base', 'check', 'd', 'fact', 'fuzz', 'generate', 'profile', 'report', 'rules', 'syntax',
]
instrumented_files = ['cfi', 'digest', 'elf_digest', 'jit_names', 'pclntab', 'python']
instrumented_files += ['lookup', 'message', 'summary']
instrumented = {}
foreach source : sources + files('dns.c', 'fuzz.c', 'profile.c', 'recording.c', 'script.c', 'symbols.c')
  folder = fs.name(fs.parent(source))
  if folder in instrumented_folders or fs.stem(source) in instrumented_files
    name = folder + '-' + fs.stem(source)
    instrumented += {
      name: custom_target(
        input: source,
        output: name + '.o',
        depfile: name + '.d',
        command: instrument,
      ),
    }
  endif
endforeach

fuzzers = []
foreach target : fuzz_targets
  parts = []
  # The shared part changes its input as text, which packets are not.
  shared = target == 'dns' ? '' : 'fuzz-fuzz'
  foreach name, object : instrumented
    if not name.startswith('fuzz-') or name in [shared, 'fuzz-' + target]
      parts += object
    endif
  endforeach
  fuzzers += custom_target(
    input: [parts, engine],
    output: target,
    command: [
      fuzz_cc, '@INPUT@', '-o', '@OUTPUT@',
      '-lbpf', '-ldw', '-lelf', '-liberty', '-ljson-c', '-llzma', '-lmnl', '-lz', '-lzstd',
    ],
  )
endforeach

alias_target('fuzzers', fuzzers)
