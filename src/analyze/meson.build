sources += files(
  'analyze.c',
  'blame.c',
  'failures.c',
)
