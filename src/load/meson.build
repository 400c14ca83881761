sources += files(
  'clones.c',
  'closer.c',
  'collect.c',
  'excerpt.c',
  'hooks.c',
  'link.c',
  'losses.c',
  'maps.c',
  'prune.c',
  'sweep.c',
  'tracer.c',
  'verify.c',
)
