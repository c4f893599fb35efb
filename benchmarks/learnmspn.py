"""One LearnMSPN: beside deeprob-kit's likelihoods, and on the hybrid sets by splitter and leaf."""

import pandas as pd
from protocol import TABLES, cpu_timed, dequantize, load_hybrid, load_table, parser, reference
from sklearn.model_selection import ParameterGrid

from skspn import MSPNDensityEstimator

GRID = {"rdc_threshold": [0.15, 0.3, 0.6], "min_samples_split": [20, 60, 180]}
TYPES = {"categorical": "categorical", "discrete": "count", "continuous": "continuous"}


def one_tree(**options):
    return MSPNDensityEstimator(structure="learnspn", n_estimators=1, random_state=0, **options)


def on_table(data, name):
    train, test = dequantize(*load_table(data, name))
    model, seconds = cpu_timed(one_tree().fit, train)
    return {"skspn": model.score(test), "seconds": seconds}


def on_hybrid(data, name):
    (train, valid, test), types = load_hybrid(data, name)
    types = {column: TYPES[kind] for column, kind in types.items()}
    scores, on_valid = {}, {}
    for splitter in ("rdc", "gower"):
        for leaves in ("histogram", "linear", "isotonic"):
            fixed = {"column_types": types, "row_splitter": splitter, "leaves": leaves}
            models = [one_tree(**fixed, **options).fit(train) for options in ParameterGrid(GRID)]
            best, setting = max(models, key=lambda m: m.score(valid)), f"{splitter} {leaves}"
            scores[setting], on_valid[setting] = best.score(test), best.score(valid)
    scores["chosen"] = scores[max(on_valid, key=on_valid.get)]
    baselines = [
        one_tree(column_types=types, leaves=leaves, min_samples_split=10**9).fit(train)
        for leaves in ("histogram", "linear", "isotonic")
    ]
    return scores | {"independent": max(baselines, key=lambda m: m.score(valid)).score(test)}


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    table = pd.DataFrame({name: on_table(args.data, name) for name in TABLES}).T
    table["deeprob"] = reference(args.data, "tables")["ll_deeprob_mspn"]
    print(table.round(2).to_string())
    print(f"above deeprob-kit on {(table['skspn'] > table['deeprob']).sum()} of 8\n")
    names = args.sets or sorted(path.stem for path in (args.data / "hybrid").glob("*.csv"))
    table = pd.DataFrame({name: on_hybrid(args.data, name) for name in names}).T
    print(table.round(2).to_string())
    wins = table.drop(columns="independent").gt(table["independent"], axis=0).sum()
    print(f"sets, of {len(table)}, on which each beats independent columns:\n{wins.to_string()}")
