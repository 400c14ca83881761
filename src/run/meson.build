sources += files(
  'child.c',
  'collector.c',
  'endurance.c',
  'marked.c',
  'reader.c',
  'reporting.c',
  'session.c',
  'settings.c',
  'signals.c',
)
