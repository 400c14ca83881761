profile_files = files(
  'errno',
  'namei',
  'slow',
)
