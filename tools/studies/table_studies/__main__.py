"""Both papers' studies on tables: python tools/studies/table_studies TABLES

It prints the tables of docs/papers.md, and draws that page's figures into docs/images.
"""

import argparse
from pathlib import Path

import error_rates
import radius_margin

from peddet.compute import threads

IMAGES = Path(__file__).parents[3] / "docs" / "images"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of the four medical sets and digits-vs-letters.csv")
    parser.add_argument("--splits", type=int, default=10, help="seeded splits of each set")
    given = parser.parse_args()
    IMAGES.mkdir(exist_ok=True)
    with threads.limited():
        radius_margin.study(given.tables, given.splits, IMAGES)
        error_rates.study(given.tables, given.splits, IMAGES)


main()
