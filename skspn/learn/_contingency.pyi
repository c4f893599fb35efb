from skspn._utils import Array
from skspn.learn._binning import SliceView

def excess_information(part: SliceView) -> Array: ...
