"""One LearnSPN on the binary sets, with its parameters chosen on the validation rows."""

import pandas as pd
from protocol import cpu_timed, gap, load_binary, parser, reference
from sklearn.model_selection import ParameterGrid

from skspn import SPNDensityEstimator

GRID = {"g_threshold": [5, 10], "min_samples_split": [20, 200], "alpha": [0.1, 0.5]}


def tuned(data, name):
    train, valid, test = load_binary(data, name)
    trials = []
    for options in ParameterGrid(GRID):
        model = SPNDensityEstimator(structure="learnspn", n_estimators=1, random_state=0, **options)
        seconds = cpu_timed(model.fit, train)[1]
        trials.append({"valid": model.score(valid), "model": model, "seconds": seconds} | options)
    best = max(trials, key=lambda trial: trial["valid"])
    return {"test": best.pop("model").score(test)} | best


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    published = reference(args.data, "binary")
    table = pd.DataFrame({name: tuned(args.data, name) for name in args.sets or published.index}).T
    table["published"], table["gap"] = published["learnspn"], gap(table["test"], published["best"])
    print(table.round(3).to_string())
    print(f"mean gap: {table['gap'].mean():.2f}")
