sources += files(
  'analyze.c',
  'blame.c',
  'deaths.c',
  'failures.c',
)
