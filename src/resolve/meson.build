sources += files(
  'deferred.c',
  'stack_store.c',
)
