sources += files(
  'comparison.c',
  'digest.c',
  'grouping.c',
  'index.c',
  'inferred.c',
  'model_names.c',
  'page.c',
  'measurement.c',
  'provenance.c',
  'publish.c',
  'result.c',
  'results.c',
  'shapes.c',
  'statistics.c',
  'tables.c',
)
embedded += files('page/charts.js', 'page/index.html', 'page/page.css', 'page/page.js')
