"""Adjusted differences in studies whose true effect is known, beside least squares."""

import numpy as np
import pandas as pd
from protocol import cpu_timed, parser
from scipy.special import expit

from skspn import MSPNDensityEstimator

N_ROWS = 1500


def studies(people, n_studies):
    """Yield samples with a made-up course that the well paid take more often, and its effect."""
    effect = 0.1 + 0.2 * (people.education < 13)
    logit = 0.3 * (people.education - 13) - ((people.experience - 22) / 18) ** 2 + 0.5
    chance = expit(logit - (people.parttime == "yes"))
    for seed in range(n_studies):
        took = np.random.default_rng(seed).random(len(people)) < chance
        rows = people.assign(wage=people.wage + effect * took, course=np.where(took, "yes", "no"))
        yield rows.sample(N_ROWS, random_state=seed).reset_index(drop=True), effect.mean()


def least_squares(rows):
    """Return the course's coefficient, with White's interval."""
    X = pd.get_dummies(rows.drop(columns="wage"), drop_first=True).assign(one=1).astype(float)
    solver = np.linalg.pinv(X)
    residuals, of_course = (
        rows.wage - X @ (solver @ rows.wage),
        solver[X.columns == "course_yes"][0],
    )
    return of_course @ rows.wage + np.array([0, -1.96, 1.96]) * np.linalg.norm(
        of_course * residuals
    )


def plugged_in(model, rows):
    given = rows.drop(columns="wage")
    yes, no = (model.expectation("wage", given.assign(course=course)) for course in ("yes", "no"))
    return np.mean(yes - no), np.nan, np.nan


def answers(rows, seeds):
    yield "least squares", *cpu_timed(least_squares, rows)
    for seed in seeds:
        model = MSPNDensityEstimator(random_state=seed).fit(rows)
        between = {"course": ("yes", "no")}
        yield "contrast", *cpu_timed(model.contrast, rows, "wage", between=between)
        yield "the model's own means", *cpu_timed(plugged_in, model, rows)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of the models")
    options.add_argument("--studies", type=int, default=40)
    args = options.parse_args()
    people = pd.read_csv(args.data / "real" / "cps.csv.gz")
    lines = [
        {
            "method": method,
            "bias": 100 * (value / truth - 1),
            "coverage": 100 * (low <= truth <= high) if low < high else np.nan,
            "width": 100 * (high - low) / truth,
            "ms": 1000 * seconds,
        }
        for rows, truth in studies(people.assign(wage=np.log(people.wage)), args.studies)
        for method, (value, low, high), seconds in answers(rows, args.seeds)
    ]
    print(pd.DataFrame(lines).groupby("method").mean().round(1).to_string())
