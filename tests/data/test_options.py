import pytest
from pydantic import ValidationError

from knnexp.data.options import TableOptions
from knnexp.data.validation import Validation


@pytest.mark.parametrize(
    "keys",
    [
        {"separator": ";;"},
        {"encoding": "zip"},
        {"header": 0},
        {"weights": {"w": -1}},
        {"missing": "-200, -999"},
        {"missing": {"w": "0,9"}},
    ],
)
def test_bad_dataset_keys(keys):
    with pytest.raises(ValidationError):
        TableOptions(**keys)


@pytest.mark.parametrize(
    "value", ["group", {"method": "loo", "folds": 3}, {"method": "kfold", "folds": 1}]
)
def test_bad_validation(value):
    with pytest.raises(ValidationError):
        Validation.model_validate(value)


def test_validation_fills_its_defaults_and_survives_a_round_trip():
    validation = Validation.model_validate("kfold")
    assert (validation.folds, validation.repeats, validation.fraction) == (5, 1, None)
    assert Validation.model_validate(validation.model_dump()) == validation


def test_every_key_describes_itself():
    assert [key for key, field in TableOptions.model_fields.items() if not field.description] == []
