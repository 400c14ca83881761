# Each has NAME/NAME.c, which defines provider_NAME, and NAME/NAME.bpf.c.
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
  'scan',
  'sched',
  'slab',
  'priv',
  'syscall',
  'vop',
]

sources += files(
  'mib/snmp.c',
  'proc/coredump_conf.c',
  'proc/crash.c',
  'proc/crash_files.c',
  'proc/crash_verdict.c',
)
