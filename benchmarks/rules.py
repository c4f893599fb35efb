"""What each kind of soft rule adds: the detection AUC of one model's rows, with and without it."""

from dataclasses import replace

import pandas as pd
from protocol import load_published, load_table, parser
from tables import detection_auc

from skspn import MSPNDensityEstimator

SETS = ["diamonds", "taxis", "flights", "default", "magic", "shoppers"]
KINDS = ["difference", "equality", "range", "heaping"]
N_ROWS = 2000


def load(data, name):
    if name in ("default", "magic", "shoppers"):
        table = load_published(data, name)[0]
    elif name == "flights":
        table = pd.read_csv(data / "real" / "flights.csv.gz").dropna()
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    else:
        table = load_table(data, name)[0]
    return table


def without(rules, kind):
    """Drop the rules of a kind, and the drawing anew of the columns that they chiefly define."""
    first_kinds = {rule.columns[0]: rule.kind for rule in reversed(rules.found)}
    found = tuple(rule for rule in rules.found if rule.kind != kind)
    redraws = tuple(redraw for redraw in rules.redraws if first_kinds[redraw.column] != kind)
    return replace(rules, found=found, redraws=redraws)


def ablation(table, seed):
    rows = table.sample(2 * N_ROWS, random_state=seed)
    train, test = rows[:N_ROWS], rows[N_ROWS:]
    model = MSPNDensityEstimator(random_state=seed).fit(train)
    whole, found = model._model_, set(model.rules_["kind"])
    results = {"all": detection_auc(test, model.sample(N_ROWS))}
    for kind in found.intersection(KINDS):
        model._model_ = replace(whole, rules=without(whole.rules, kind))
        results[kind] = detection_auc(test, model.sample(N_ROWS)) - results["all"]
    return results


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    for name in args.sets or SETS:
        table = load(args.data, name)
        means = pd.DataFrame([ablation(table, seed) for seed in range(3)]).mean()
        print(name, means.round(3).to_dict(), flush=True)
