# Which metric is best over several tables? For the tests and the diagram as files:
#   knnexp compare results/metric_study --by metric --out study
datasets: [foods, iris, wine, breast_cancer, digits, diabetes, moons, circles, blobs]
k: 1..14
metrics: [euclidean, manhattan, chebyshev, hamming]
scalers: [minmax]
votes: [majority]
references: none
