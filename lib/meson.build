library_files = files(
  'base.d',
  'call.d',
  'proc.d',
  'sched.d',
  'net.d',
  'io.d',
)

foreach table : ['errno', 'flags', 'priv', 'signal']
  library_files += custom_target(
    output: table + '.d',
    command: [files('../tools/tables'), table, cc.cmd_array()],
    capture: true,
  )
endforeach
