sources += files(
  'arena.c',
  'buf.c',
  'dates.c',
  'diag.c',
  'embedded.c',
  'hash.c',
  'matcher.c',
  'typed.c',
  'units.c',
  'util.c',
)
