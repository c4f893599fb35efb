"""structure="gradient" beside random structures of the same size, and beside LearnSPN.

"shuffled" is the learned circuit with its columns dealt out at random, so it has the same nodes and
edges. "balanced" deals them evenly over all the regions. Both are trained as the learned one is.
All four kinds learn from the training rows, and EM stops by the validation rows.
"""

import numpy as np
import pandas as pd
from protocol import cpu_timed, load_binary, parser

from skspn import SPNDensityEstimator
from skspn.learn import Dataset, leaf_models
from skspn.learn.gradient import GradientStructure

SETS = ["nltcs", "plants", "baudio", "dna"]


def compare(data, name, seed):
    train, valid, test = load_binary(data, name)
    tree = SPNDensityEstimator(structure="learnspn", n_estimators=1, random_state=seed).fit(train)
    rows, held_out = (
        Dataset.of_rows(tree._model_.schema.columns, part.astype(float), np.ones(len(part)))
        for part in (train, valid)
    )
    models = leaf_models(rows, "parametric", tree.alpha)
    learner = GradientStructure.sized(rows, models, None, tree.max_iter, "cpu")
    rng = np.random.default_rng(seed)

    def learn(regions=None):
        start, regions = learner.search(rows, rng, regions)
        # from_circuit refuses a circuit that is not complete and decomposable.
        circuit = learner.finish(start, rows, held_out, rng)[0]
        return SPNDensityEstimator.from_circuit(circuit), regions

    (learned, regions), seconds = cpu_timed(learn)
    shuffled = learn(rng.permutation(regions))[0]
    balanced = learn(rng.permutation(len(regions)) % 2**learner.depth)[0]
    assert repr(shuffled.circuit_) == repr(learned.circuit_)
    models = {"gradient": learned, "shuffled": shuffled, "balanced": balanced, "learnspn": tree}
    return {kind: model.score(test) for kind, model in models.items()} | {
        "seconds": seconds,
        "edges": learned.circuit_.n_edges,
        "learnspn edges": tree.circuit_.n_edges,
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = options.parse_args()
    runs = {(n, s): compare(args.data, n, s) for n in args.sets or SETS for s in args.seeds}
    table = pd.DataFrame(runs).T
    print(table.round(3).to_string())
    print("mean over the seeds:")
    print(table.groupby(level=0, sort=False).mean().round(3).to_string())
