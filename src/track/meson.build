sources += files(
  'socket/sockets.c',
  'thread/threads.c',
)
