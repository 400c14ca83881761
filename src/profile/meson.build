sources += files(
  'compose.c',
  'profile.c',
  'store.c',
)
