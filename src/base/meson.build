sources += files(
  'arena.c',
  'buf.c',
  'diag.c',
  'embedded.c',
  'hash.c',
  'units.c',
  'util.c',
)
