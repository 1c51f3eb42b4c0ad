"""A slow report. The time goes to a row-wise apply, and to asking a slow service for rates."""

import time

import pandas as pd


def fetch_rate(currency: str) -> float:
    time.sleep(0.3)  # Stands for a request to another service.
    return {"EUR": 1.1, "GBP": 1.3, "USD": 1.0}[currency]


def main() -> None:
    sales = pd.DataFrame({"net": range(300_000), "unit": ["EUR", "GBP", "USD"] * 100_000})
    rates = {unit: fetch_rate(unit) for unit in sales.unit.unique()}
    usd = sales.apply(lambda row: row.net * rates[row.unit], axis=1)
    print(f"{usd.sum():,.0f} USD")


if __name__ == "__main__":
    main()
