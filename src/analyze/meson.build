sources += files(
  'analyze.c',
  'blame.c',
  'deaths.c',
  'failures.c',
  'wait/chains.c',
  'wait/choose.c',
  'wait/follow.c',
  'wait/timeline.c',
  'wait/words.c',
  'growth.c',
  'memory.c',
  'network.c',
)
