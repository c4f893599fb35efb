from skspn.learn._binning import SliceView
from skspn.learn.learnspn._recursion import Splitter

class TwoClusters(Splitter):
    def __init__(
        self, part: SliceView, n_restarts: int, on_some_columns: bool, key: int
    ) -> None: ...
