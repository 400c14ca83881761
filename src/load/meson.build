sources += files(
  'collect.c',
  'copies.c',
  'excerpt.c',
  'hooks.c',
  'link.c',
  'losses.c',
  'maps.c',
  'sweep.c',
  'tracer.c',
  'verify.c',
)
