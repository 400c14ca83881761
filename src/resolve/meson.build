sources += files(
  'deferred.c',
  'frames.c',
  'resolver.c',
  'stack_store.c',
)
