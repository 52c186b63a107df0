sources += files(
  'candidates.c',
  'conclusion.c',
  'finals.c',
  'memory.c',
  'point.c',
  'search.c',
  'space.c',
  'space_file.c',
  'strategy.c',
  'trials.c',
  'tune.c',
  'tuning.c',
)
embedded += files('space.yaml')
