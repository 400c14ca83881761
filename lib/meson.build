library_files = files(
  'base.d',
  'call.d',
  'dtrace.d',
  'cpu.d',
  host_machine.cpu_family() + '.d',
  'proc.d',
  'sched.d',
  'net.d',
  'io.d',
  'wait.d',
)
install_data(library_files, install_dir: datadir / 'lib')

table_files = files('runtime-frames')

foreach table : ['errno', 'flags', 'priv', 'signal']
  library_files += custom_target(
    output: table + '.d',
    command: [files('../tools/tables'), table, cc.cmd_array()],
    capture: true,
    install: true,
    install_dir: datadir / 'lib',
  )
endforeach
