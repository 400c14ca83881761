profile_files = files(
  'chmod',
  'errno',
  'kill',
  'namei',
  'nanosleep',
  'open',
  'rw',
  'slow',
  'systop',
  'vop_create',
  'vop_readdir',
  'vop_rename',
)
