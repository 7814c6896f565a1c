"""Write the guides' made-up tables into the current folder: `python docs/make_tables.py`."""

import numpy as np
import pandas as pd

random = np.random.default_rng(0)


def happens(log_odds: np.ndarray) -> np.ndarray:
    return np.where(random.logistic(size=len(log_odds)) < log_odds, "yes", "no")


def churn(rows: int) -> pd.DataFrame:
    months, calls = random.integers(1, 72, rows), random.poisson(1.5, rows)
    plan = random.choice(["monthly", "yearly"], rows, p=[0.6, 0.4])
    bill = random.gamma(9, 7, rows).round(2)
    risk = 1.6 * (calls > 2) + 2 * (plan == "monthly") * (months < 18) + (bill - 63) / 25 - 2.6
    columns = {"months": months, "plan": plan, "bill": bill, "support_calls": calls}
    return pd.DataFrame({"customer_id": 1000 + np.arange(rows), **columns, "left": happens(risk)})


def houses(rows: int) -> pd.DataFrame:
    east, north = random.uniform(0, 10, (2, rows)).round(2)
    area, age = random.lognormal(4.7, 0.35, rows).round(), random.integers(0, 90, rows)
    near_the_lake = np.exp(-((east - 7) ** 2 + (north - 3) ** 2) / 6)
    price = area * (2000 + 2500 * near_the_lake - 6 * age) * random.lognormal(0, 0.08, rows)
    columns = {"area": area, "age": age, "east": east, "north": north, "price": price.round(-3)}
    return pd.DataFrame({"address": [f"{n + 1} Elm Road" for n in range(rows)], **columns})


def screening(patients: int) -> pd.DataFrame:
    """Each patient has three visits."""
    markers = random.normal(size=(patients, 4))
    ill = happens(2.2 * markers[:, 0] + 1.5 * np.abs(markers[:, 1]) - 6.2)
    patient = np.arange(patients).repeat(3)
    measured = markers[patient] + 0.1 * random.normal(size=(len(patient), 4))
    table = pd.DataFrame(measured.round(2), columns=[f"marker_{letter}" for letter in "abcd"])
    return table.assign(patient_id=patient + 1, ill=ill[patient])


if __name__ == "__main__":
    for table, name in (
        (churn(3003), "churn"),
        (houses(1503), "houses"),
        (screening(801), "screening"),
    ):
        table[:-3].to_csv(f"{name}.csv", index=False)
        table.iloc[-3:, :-1].to_csv(f"{name}_new.csv", index=False)
