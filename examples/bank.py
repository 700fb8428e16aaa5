"""Writes bank.csv, a synthetic bank export in which the newest rows, and a few others, have no category yet."""

import csv
from datetime import date, timedelta

import numpy as np

# The payees of each category, and its usual amount.
SPENDING = {
    "groceries": (["GROCER", "FRESHMART", "CORNER STORE", "BAKERY ROSE", "GREENS MARKET"], -35),
    "transport": (["FUELSTOP", "NORTHERN RAIL", "CITY BUS", "PARKING METER"], -25),
    "eating out": (["CAFE LUNA", "PIZZA PALACE", "THE RED LION", "NOODLE BAR"], -20),
    "bills": (["DD WATERWORKS", "DD POWER CO", "DD PHONELINE"], -55),
    "income": (["ACME LTD SALARY", "TAX REFUND"], 1500),
}
TOWNS = ["LEEDS", "YORK", "HULL", "BRADFORD", "OTLEY", "ILKLEY"]


def transactions(count: int, seed: int = 0) -> list[list[str]]:
    """Reference, date, payee, amount and category."""
    rng, rows = np.random.default_rng(seed), []
    for number, category in enumerate(rng.choice(list(SPENDING), count, p=[0.42, 0.22, 0.22, 0.1, 0.04])):
        payees, usual = SPENDING[category]
        payee = f"{rng.choice(['', '', 'CARD '])}{rng.choice(payees)} {rng.integers(1000, 9999)} {rng.choice(TOWNS)}"
        day = date(2026, 1, 1) + timedelta(number // 2)
        rows.append(
            [f"{7000 + 3 * number:07}", f"{day:%d/%m/%Y}", payee, f"{usual * rng.lognormal(0, 0.6):.2f}", category]
        )
    return rows


if __name__ == "__main__":
    with open("bank.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Reference", "Date", "Payee", "Amount", "Category"])
        for number, row in enumerate(transactions(400)):
            writer.writerow([*row[:-1], row[-1] if number < 300 and number % 10 else ""])
