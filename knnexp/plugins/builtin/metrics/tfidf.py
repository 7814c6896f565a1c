"""The cosine distance between texts, with each term weighted by how rare it is."""

from typing import Any

import numpy as np
from pydantic import Field

from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.metrics.sparse import cosine
from knnexp.plugins.components import Metric, Options, Training
from knnexp.utils.arrays import Array, Floats, Rows
from knnexp.utils.words import words_of


class TfidfOptions(Options):
    """The options of the `tfidf` metric."""

    analyzer: str = Field(
        "word",
        pattern="^(word|char|char_wb|sklearn_word)$",
        description="Or char, char_wb, or sklearn_word, which drops emoji and vowel signs.",
    )
    ngrams: int = Field(1, ge=1, le=8, description="The longest run of words or characters.")


def vectorizer_options(analyzer: str, ngrams: int) -> dict[str, Any]:
    """Translate the metric's options for one of scikit-learn's vectorizers."""
    options: dict[str, Any] = {"analyzer": analyzer, "ngram_range": (1, ngrams)}
    if analyzer == "word":
        options |= {"tokenizer": words_of, "token_pattern": None}
    elif analyzer == "sklearn_word":
        options["analyzer"] = "word"
    return options


def spec_as_released(spec: dict[str, Any]) -> dict[str, Any]:
    """Rewrite a built-in metric's spec from 0.2.0, so that it finds the words that it did then."""
    is_tfidf = spec["name"].rpartition("/")[2] == TFIDF.name
    if is_tfidf and spec.get("analyzer", "word") == "word":
        return spec | {"analyzer": "sklearn_word"}
    return spec


def fit_tfidf(training: Training, analyzer: str, ngrams: int) -> dict[str, Any]:
    """Learn the training texts' terms, and the inverse document frequency of each."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(**vectorizer_options(analyzer, ngrams))
    try:
        vectorizer.fit(training.rows[:, 0])
    except ValueError:
        raise KnnexpError("The texts hold no words. Try 'tfidf(analyzer=char)'.") from None
    vocabulary = {term: int(column) for term, column in vectorizer.vocabulary_.items()}
    return {"vocabulary": vocabulary, "idf": vectorizer.idf_}


def tfidf_rows(
    texts: Array, vocabulary: dict[str, int], idf: Floats, analyzer: str, ngrams: int
) -> Rows:
    """Turn texts into sparse rows of term counts, weighted by inverse document frequency."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(**vectorizer_options(analyzer, ngrams), vocabulary=vocabulary)
    rows = counter.transform(texts[:, 0]).astype(np.float64)
    rows.data *= idf[rows.indices]
    return rows


TFIDF = Metric(
    "tfidf",
    description="The cosine distance between texts' words, weighted by how rare each is.",
    options=TfidfOptions,
    fit=fit_tfidf,
    prepare=tfidf_rows,
    pairwise=cosine,
    takes=("text",),
)
