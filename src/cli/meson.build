sources += files(
  'check.c',
  'compile.c',
  'explain.c',
  'help.c',
  'job.c',
  'list_probes.c',
  'list_profiles.c',
  'options.c',
  'privileges.c',
  'request.c',
  'target.c',
  'watch.c',
)
