"""The default outlier detector, trained on all training rows and on the normal ones."""

import numpy as np
import pandas as pd
from protocol import cpu_timed, parser
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skspn import SPNOutlierDetector


def evaluate(path):
    file, result = np.load(path), {}
    parts = train_test_split(
        file["X"], file["y"], test_size=0.3, stratify=file["y"], random_state=0
    )
    X, X_test, y, y_test = parts
    for training, rows in {"unlabelled": X, "clean": X[y == 0]}.items():
        detector, seconds = cpu_timed(SPNOutlierDetector(random_state=0).fit, rows)
        result[training] = roc_auc_score(y_test, -detector.score_samples(X_test))
    return result | {"seconds": seconds}


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    paths = sorted((args.data / "anomaly").glob("*.npz"))
    table = pd.DataFrame({p.stem: evaluate(p) for p in paths if p.stem in (args.sets or p.stem)}).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
