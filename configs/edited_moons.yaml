# One label in five is wrong, and k = 1 repeats those mistakes. Wilson's editing drops the
# training rows that their neighbours outvote, and so lifts k = 1.
dataset: {name: moons, rows: 600, noise: 0.15, flip: 0.2}
k: 1..30
metrics: [euclidean]
scalers: [none]
votes: [majority]
samplers: [none, edited]
