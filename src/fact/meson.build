sources += files(
  'archive.c',
  'fact.c',
  'frames.c',
  'last_words.c',
  'line.c',
  'mask.c',
  'recorder.c',
  'recording.c',
  'runtime_frames.c',
  'segment.c',
  'window.c',
)
