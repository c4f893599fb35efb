from skspn._utils import Array
from skspn.belief._guide import Guide

class Proposal:
    root: memoryview
    def __init__(self, guide: Guide) -> None: ...
    def fit(self, lower: Array, upper: Array, r: int) -> bool: ...
