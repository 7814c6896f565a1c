"""Free text beside other columns becomes a number: what its words say of the target.

That guess comes from a ridge regression on the text's tf-idf. It is fitted to a fold's training
rows alone. Each of those rows gets the guess of a regression that did not see it, so that its guess
is no better than a new row's.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from knnexp.data.content_order import content_hashes, row_hashes
from knnexp.data.schema import Column, Schema
from knnexp.utils.arrays import Array, Floats, Ints
from knnexp.utils.hashing import fingerprint
from knnexp.utils.words import words_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

GUESS = "guess"
INNER_FOLDS = 5
MAX_GUESSED_CLASSES = 8  # the commonest
MAX_CACHED_FOLDS = 64
PENALTY = 1.0


def guess_columns(text: Column, texts: Array, target: Array, schema: Schema) -> list[Column]:
    """Describe a text's guesses: one for a value or for two classes, or else one for each class."""
    column = Column(
        name=f"words of {text.name}",
        kind="number",
        weight=text.weight,
        source=text.name,
        part=GUESS,
    )
    if not schema.classes:
        return [column]
    # Equally common classes go by their texts, so that their names play no part.
    text_sums = np.zeros(len(schema.classes), np.uint64)
    np.add.at(text_sums, target, row_hashes(texts[:, None]))
    class_sizes = np.bincount(target, minlength=len(text_sums))
    commonest_first = np.lexsort((text_sums, -class_sizes)).tolist()
    if len(commonest_first) <= 2:
        return [column.model_copy(update={"guessed_class": commonest_first[-1]})]
    return [
        column.model_copy(
            update={"name": f"{column.name}, for {schema.classes[code]}", "guessed_class": code}
        )
        for code in commonest_first[:MAX_GUESSED_CLASSES]
    ]


def text_stand_ins(texts: Array) -> Floats:
    """Give each text a number that tells it from the others, and a blank one NaN."""
    numbers = (row_hashes(texts[:, None]) >> np.uint64(11)) / 2**53
    return np.where(texts == "", np.nan, numbers)


class TextGuesser:
    """Guesses the target from one column of a table's texts.

    The `features` only serve to deal the rows into inner folds, whatever their order.
    """

    def __init__(
        self, texts: Array, features: Floats, target: Array, columns: list[Column]
    ) -> None:
        self._texts = texts
        self._hashes = content_hashes(features)
        codes = [column.guessed_class for column in columns]
        self._outputs = target[:, None] * 1.0 if None in codes else 1.0 * (target[:, None] == codes)
        self._guesses_by_fold: dict[str, Floats] = {}

    def guesses(self, train: Ints) -> Floats:
        """Guess every row of the table, with nothing learnt from the rows outside `train`."""
        key = fingerprint(None, np.sort(train))
        guesses = self._guesses_by_fold.get(key)
        if guesses is None:
            guesses = self._guess_all(train)
            if len(self._guesses_by_fold) < MAX_CACHED_FOLDS:
                self._guesses_by_fold[key] = guesses
        return guesses

    def guess_new(self, texts: Array) -> Floats:
        """Guess new rows, from all of the table's."""
        guesses = self._whole_regression.predict(self._count_words(texts))
        return _finished(guesses, texts)

    def _guess_all(self, train: Ints) -> Floats:
        guesses = np.empty(self._outputs.shape)
        others = np.setdiff1d(np.arange(len(guesses)), train)
        if len(others):
            guesses[others] = self._fit(train).predict(self._counts[others])
        inner_fold = self._hashes[train] % np.uint64(INNER_FOLDS)
        for fold in np.unique(inner_fold):
            left_out = train[inner_fold == fold]
            remaining = train[inner_fold != fold]
            regression = self._fit(remaining if len(remaining) else train)
            guesses[left_out] = regression.predict(self._counts[left_out])
        return _finished(guesses, self._texts)

    def _fit(self, rows: Ints) -> "_Regression":
        in_order = rows[np.lexsort((*self._outputs[rows].T, self._hashes[rows]))]
        return _Regression(self._counts[in_order], self._outputs[in_order])

    @cached_property
    def _whole_regression(self) -> "_Regression":
        return self._fit(np.arange(len(self._texts)))

    @cached_property
    def _vectorizer(self) -> Any:
        """Knows every word of the table. One that no training row has gets no weight later."""
        from sklearn.feature_extraction.text import CountVectorizer

        vocabulary = sorted({word for text in set(self._texts) for word in words_of(text)})
        return CountVectorizer(analyzer=words_of, vocabulary=vocabulary or [""], dtype=np.float64)

    @cached_property
    def _counts(self) -> "csr_array":
        return self._count_words(self._texts)

    def _count_words(self, texts: Array) -> "csr_array":
        from scipy.sparse import csr_array

        counts = csr_array(self._vectorizer.transform(texts))
        counts.data = 1 + np.log(counts.data)
        return counts


class _Regression:
    """A ridge regression on tf-idf rows of length 1."""

    def __init__(self, counts: "csr_array", outputs: Floats) -> None:
        from scipy.sparse.linalg import lsqr

        n_texts = np.bincount(counts.indices, minlength=counts.shape[1])
        self._idf = np.where(n_texts > 0, 1 + np.log((1 + len(outputs)) / (1 + n_texts)), 0)
        self._means = outputs.mean(axis=0)
        rows = self._weighted(counts)
        centred = outputs - self._means
        solutions = [lsqr(rows, output, PENALTY**0.5, atol=1e-4, btol=1e-4) for output in centred.T]
        self._coefficients = np.column_stack([solution[0] for solution in solutions])

    def predict(self, counts: "csr_array") -> Floats:
        return np.asarray(self._weighted(counts) @ self._coefficients + self._means)

    def _weighted(self, counts: "csr_array") -> "csr_array":
        rows = counts.copy()
        rows.data *= self._idf[rows.indices]
        lengths = np.sqrt(rows.power(2).sum(axis=1))
        rows.data /= np.where(lengths > 0, lengths, 1).repeat(np.diff(rows.indptr))
        return rows


def _finished(guesses: Floats, texts: Array) -> Floats:
    """Leave a blank text with no guess."""
    guesses[texts == ""] = np.nan
    return guesses
