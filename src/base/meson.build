sources += files(
  'arena.c',
  'buf.c',
  'diag.c',
  'embedded.c',
  'units.c',
  'util.c',
)
