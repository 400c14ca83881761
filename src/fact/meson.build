sources += files(
  'fact.c',
  'line.c',
  'mask.c',
  'recorder.c',
  'recording.c',
)
