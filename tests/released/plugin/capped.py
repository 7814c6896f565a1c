"""A metric with an option and a fit step."""

import knnexp


class Options(knnexp.Options):
    cap: float = 2.0


def fit(training):
    return {"spread": training.rows.std(axis=0)}


def term(a, b, spread, cap):
    return min(abs(a - b) / spread, cap)


@knnexp.hookimpl
def knnexp_metrics():
    return [knnexp.Metric("capped", options=Options, fit=fit, per_feature=term, raw=True)]
