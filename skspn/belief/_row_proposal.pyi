from skspn._utils import Array
from skspn.belief._proposal import Proposal

class RowProposal:
    root: memoryview
    def __init__(self, proposal: Proposal) -> None: ...
    def fit(self, lower: Array, upper: Array, r: int) -> bool: ...
