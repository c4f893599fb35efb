from numpy.random import Generator

from skspn.belief._state import State

NO_LAYER: int

class Sampler:
    state: State
    allowance: float
    def __init__(self, rng: Generator, state: State) -> None: ...
    def reseed(self) -> None: ...
