sources += files(
  'findings.c',
  'outline.c',
  'phrase.c',
  'rows.c',
  'shed.c',
)
