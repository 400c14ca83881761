sources += files(
  'chart.c',
  'event_fact.c',
  'extent.c',
  'fact_filter.c',
  'history.c',
  'incidents.c',
  'page_chains.c',
  'page_finding.c',
  'page_html.c',
  'page_json.c',
  'page_sections.c',
  'page_stacks.c',
  'page_text.c',
  'reporter.c',
)

web_files = files(
  'web/flame.css',
  'web/flame.js',
  'web/report.css',
  'web/report.js',
  'web/timeline.js',
)
