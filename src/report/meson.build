sources += files(
  'fact_filter.c',
  'page_json.c',
  'page_sections.c',
  'page_text.c',
  'reporter.c',
)
