"""The default model on the binary sets, fitted on the train and validation rows."""

import numpy as np
import pandas as pd
from protocol import cpu_timed, gap, load_binary, parser, reference

from skspn import SPNDensityEstimator

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--n-estimators", type=int)
    args = options.parse_args()
    best, rows = reference(args.data, "binary")["best"], {}
    model = SPNDensityEstimator(n_estimators=args.n_estimators or "auto", random_state=0)
    for name in args.sets or best.index:
        train, valid, test = load_binary(args.data, name)
        seconds = cpu_timed(model.fit, np.vstack([train, valid]))[1]
        score = model.score(test)
        rows[name] = {"test": score, "gap": gap(score, best[name]), "seconds": seconds}
        chosen = model.structures_.query("n_circuits > 0")["weight"].round(2).to_dict()
        print(name, *np.round(list(rows[name].values()), 3), chosen, flush=True)
    gaps = pd.DataFrame(rows).loc["gap"]
    print(f"gap: mean {gaps.mean():.2f}, median {gaps.median():.2f}; wins: {sum(gaps < 0)}")
