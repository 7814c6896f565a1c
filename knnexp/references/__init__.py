"""Other kinds of model on the same folds, to tell whether kNN is the right one at all."""
