sources += files(
  'findings.c',
  'phrase.c',
  'rows.c',
)
