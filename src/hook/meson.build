sources += files(
  'calls.c',
  'interrupt.c',
  'iterator.c',
  'signature.c',
)
