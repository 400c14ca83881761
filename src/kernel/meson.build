sources += files(
  'call_rows.c',
  'calls.c',
  'features.c',
)
