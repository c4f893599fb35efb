"""Intervals from surveys that oversample some groups, beside the design-based ones."""

import numpy as np
import pandas as pd
from protocol import parser

from skspn import MSPNDensityEstimator

GROUPS = {
    "everyone": {},
    "cauc": {"ethnicity": "cauc"},
    "afam": {"ethnicity": "afam"},
    "northeast": {"region": "northeast"},
    "west": {"region": "west"},
    "part time": {"parttime": "yes"},
}


def members(rows, given):
    return (rows[list(given)] == list(given.values())).all(axis=1)


def survey(people, number, seed):
    """Yield each group's coverage, width and support, the last two over those of the design."""
    oversampling = np.where(people.ethnicity == "afam", 5, 1) * np.where(
        people.region == "west", 4, 1
    )
    chance = 0.022 * oversampling
    asked = np.random.default_rng(number).random(len(people)) < chance
    rows, weights = people[asked], 1 / chance[asked]
    model = MSPNDensityEstimator(random_state=seed).fit(rows, sample_weight=weights)
    for name, given in GROUPS.items():
        inside = members(rows, given)
        w, y = weights[inside], rows.wage[inside]
        error = np.linalg.norm(w * (y - np.average(y, weights=w))) / w.sum()
        truth = people.wage[members(people, given)].mean()
        _, low, high = model.expectation("wage", given, interval=0.95)
        yield {
            "group": name,
            "coverage": 100 * (low <= truth <= high),
            "design's coverage": 100 * (abs(np.average(y, weights=w) - truth) <= 1.96 * error),
            "width": (high - low) / (3.92 * error),
            "support": model.support(given) / (w.sum() ** 2 / (w @ w)),
        }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of the models")
    options.add_argument("--surveys", type=int, default=40)
    args = options.parse_args()
    people = pd.read_csv(args.data / "real" / "cps.csv.gz")
    people["wage"] = np.log(people.wage)
    runs = [survey(people, number, seed) for number in range(args.surveys) for seed in args.seeds]
    table = pd.DataFrame([line for run in runs for line in run]).groupby("group", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())
