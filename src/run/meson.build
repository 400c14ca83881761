sources += files(
  'child.c',
  'marked.c',
  'reader.c',
  'session.c',
  'settings.c',
  'signals.c',
)
