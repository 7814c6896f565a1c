# Sorts help-desk messages by topic. The messages are made up, and model-labelled.
dataset: {path: messages.csv, target: topic, text: message}
k: 1..15
metrics: [tfidf, {name: tfidf, analyzer: char_wb, ngrams: 4}, levenshtein, gzip]
votes: [majority, distance]
plugins: [../plugins/gzip_distance.py]
predict:
  - {message: "You took the payment from my card two times"}
