from skspn.learn._binning import SliceView
from skspn.learn.learnspn._recursion import Splitter

class Components(Splitter):
    def __init__(self, part: SliceView, threshold: float) -> None: ...
