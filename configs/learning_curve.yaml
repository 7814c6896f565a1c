# Would more rows help? options.png draws the score against the share of the rows that is used.
dataset: digits
k: 1..10
metrics: [euclidean, manhattan, chebyshev]
scalers: [none]
votes: [majority]
samplers:
  - {name: subsample, fraction: {sweep: [0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0]}}
