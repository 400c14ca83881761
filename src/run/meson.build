sources += files(
  'child.c',
  'reader.c',
  'session.c',
  'settings.c',
  'signals.c',
)
