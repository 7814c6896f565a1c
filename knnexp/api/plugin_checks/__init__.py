"""The checks that `knnexp plugins check` and `knnexp.testing` run on each kind of component."""
