sources += files(
  'calls.c',
  'interrupt.c',
  'iterator.c',
  'signature.c',
  'task_iterator.c',
)
