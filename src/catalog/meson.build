sources += files(
  'catalog.c',
  'operand.c',
)
