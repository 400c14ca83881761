# Like a provider, each has NAME/NAME.c, which defines provider_NAME, and NAME/NAME.bpf.c.
trackers = [
  'peek',
  'process',
  'socket',
  'thread',
]

sources += files(
  'socket/drop_reasons.c',
  'socket/inquiry.c',
  'socket/words.c',
)
