sources += files(
  'calls.c',
  'interrupt.c',
  'signature.c',
)
