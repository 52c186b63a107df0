sources += files(
  'comparison.c',
  'digest.c',
  'index.c',
  'namesakes.c',
  'page.c',
  'measurement.c',
  'provenance.c',
  'publish.c',
  'result.c',
  'results.c',
  'statistics.c',
  'tables.c',
)
embedded += files('page/charts.js', 'page/index.html', 'page/page.css', 'page/page.js')
