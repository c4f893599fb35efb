"""The belief network's fit, transform and score times, in seconds of one thread's work.

It uses only what the first release has, so any release's interpreter can run it.
"""

import warnings

from protocol import cpu_timed, load_continuous, parser
from sklearn.datasets import load_digits

from skspn import CIBPBeliefNetwork
from skspn.datasets import make_ring

SETS = ["abalone", "digits"]


def measure(train, test, seed, n_rows):
    with warnings.catch_warnings(record=True) as caught:
        model, fit = cpu_timed(CIBPBeliefNetwork(random_state=seed).fit, train)
    _, transform = cpu_timed(model.transform, test[:n_rows])
    score, scoring = cpu_timed(model.score, test[:n_rows])
    return (
        f"fit {fit:.1f} s ({model.n_iter_} sweeps, {len(caught)} warnings), "
        f"transform {1000 * transform / len(test[:n_rows]):.2f} ms a row, "
        f"score {score:.2f} in {scoring:.1f} s"
    )


def main():
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=range(3))
    options.add_argument("--rows", type=int, help="transform and score only so many")
    args = options.parse_args()
    with warnings.catch_warnings(action="ignore"):  # imports what a fit needs
        CIBPBeliefNetwork(n_iter=2, n_chains=1).fit(make_ring(20)).score(make_ring(2))
    for name in args.sets or SETS:
        rows = [load_digits().data] * 2 if name == "digits" else load_continuous(args.data, name)
        for seed in args.seeds:
            print(f"{name}, seed {seed}: {measure(*rows, seed, args.rows)}", flush=True)


if __name__ == "__main__":
    main()
