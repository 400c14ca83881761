sources += files(
  'deferred.c',
  'frames.c',
  'python.c',
  'resolver.c',
  'sleeper.c',
  'stack_store.c',
  'user_frames.c',
)
