"""A pandas job that works out one column a row at a time."""

import numpy as np
import pandas as pd


def load(rows):
    rng = np.random.default_rng(1)
    return pd.DataFrame({"shop": rng.integers(0, 50, rows), "price": rng.random(rows), "units": 3})


def add_revenue(sales):
    sales["tax"] = sales.price * 0.2
    sales["revenue"] = [row.price * row.units for _, row in sales.iterrows()]  # guilty
    return sales


def summarise(sales):
    return sales.groupby("shop").revenue.agg(["sum", "mean"]).to_csv()


summarise(add_revenue(load(25_000)))
