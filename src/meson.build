# Each has provider/NAME.c, which defines provider_NAME, and provider/NAME.bpf.c.
providers = [
  'dtmalloc',
  'dtrace',
  'fbt',
  'jail',
  'inet',
  'mib',
  'io',
  'lockstat',
  'namei',
  'proc',
  'pid',
  'sample',
  'sdt',
  'sched',
  'slab',
  'sleep',
  'priv',
  'syscall',
  'vop',
]

sources = files(
  'base/arena.c',
  'base/buf.c',
  'base/diag.c',
  'base/embedded.c',
  'base/units.c',
  'base/util.c',
  'cli/check.c',
  'cli/compile.c',
  'cli/explain.c',
  'cli/help.c',
  'cli/job.c',
  'cli/list_probes.c',
  'cli/list_profiles.c',
  'cli/options.c',
  'cli/privileges.c',
  'cli/request.c',
  'cli/target.c',
  'cli/watch.c',
  'd/assemble.c',
  'd/check.c',
  'd/check_action.c',
  'd/check_aggregate.c',
  'd/check_call.c',
  'd/check_event.c',
  'd/check_expression.c',
  'd/check_hold.c',
  'd/check_inline.c',
  'd/check_macro.c',
  'd/check_name.c',
  'd/check_printa.c',
  'd/check_report.c',
  'd/check_type.c',
  'd/check_variable.c',
  'd/fold.c',
  'd/format.c',
  'd/generate.c',
  'd/generate_aggregate.c',
  'd/generate_frame.c',
  'd/generate_record.c',
  'd/generate_scalar.c',
  'd/generate_text.c',
  'd/generate_variable.c',
  'd/lex.c',
  'd/parse.c',
  'd/parse_expression.c',
  'd/parse_report.c',
  'd/parse_type.c',
  'd/parser.c',
  'd/predict.c',
  'd/program.c',
  'd/refused.c',
  'd/report.c',
  'd/source.c',
  'd/tree.c',
  'd/type.c',
  'load/collect.c',
  'load/copies.c',
  'load/excerpt.c',
  'load/hooks.c',
  'load/link.c',
  'load/maps.c',
  'load/tracer.c',
  'load/verify.c',
  'output/command.c',
  'output/containers.c',
  'output/cursor.c',
  'output/distribution.c',
  'output/event.c',
  'output/filter.c',
  'output/findings.c',
  'output/json.c',
  'output/late.c',
  'output/metrics.c',
  'output/names.c',
  'output/notice.c',
  'output/output.c',
  'output/printa.c',
  'output/printf.c',
  'output/report.c',
  'output/screen.c',
  'output/sink.c',
  'output/stack.c',
  'output/stack_store.c',
  'output/system.c',
  'output/table.c',
  'output/tally.c',
  'output/text.c',
  'profile/compose.c',
  'profile/profile.c',
  'profile/store.c',
  'provider/calls.c',
  'provider/catalog.c',
  'provider/crash.c',
  'provider/crash_files.c',
  'provider/crash_verdict.c',
  'provider/interrupt.c',
  'provider/operand.c',
  'provider/sampler.c',
  'provider/signature.c',
  'provider/sockets.c',
  'provider/threads.c',
  'run/child.c',
  'run/reader.c',
  'run/session.c',
  'run/settings.c',
  'run/signals.c',
  'system/cgroups.c',
  'system/code_files.c',
  'system/container.c',
  'system/counters.c',
  'system/elf.c',
  'system/elf_digest.c',
  'system/errand.c',
  'system/file.c',
  'system/helper.c',
  'system/jail.c',
  'system/kernel.c',
  'system/mapped.c',
  'system/process.c',
  'system/readers.c',
  'system/slab.c',
  'system/symbols.c',
  'system/unwind.c',
  'system/users.c',
)

includes = include_directories('.')
bpf_cc = [files('../tools/bpf-cc'), find_program('clang'), find_program('llvm-strip')]
gzip = find_program('gzip')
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
foreach name : providers
  sources += files('provider' / name + '.c')
  if get_option('bpf_from') != ''
    objects += files(get_option('bpf_from') / 'src' / name + '.bpf.o.gz')
    continue
  endif
  object = custom_target(
    input: 'provider' / name + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [
      bpf_cc, '@OUTPUT@', bpf_flags, '-I' + meson.current_source_dir(),
      '-MD', '-MF', '@DEPFILE@', '@INPUT@',
    ],
  )
  objects += custom_target(
    input: object,
    output: name + '.bpf.o.gz',
    command: [gzip, '-cn', '@INPUT@'],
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
    command: [files('../tools/providers'), providers],
    capture: true,
  ),
  custom_target(
    output: 'syscall_numbers.h',
    command: [files('../tools/syscalls'), call_headers[host_machine.cpu_family()], cc.cmd_array()],
    capture: true,
  ),
]
foreach list, inputs : {'objects': objects, 'profiles': profile_files, 'lib': library_files}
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
