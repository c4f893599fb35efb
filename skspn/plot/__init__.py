"""Pictures of fitted models, as scikit-learn displays. Drawing needs the ``plot`` extra."""

from skspn.plot._circuit import CircuitDisplay
from skspn.plot._contributions import ContributionDisplay
from skspn.plot._distribution import DistributionDisplay
from skspn.plot._drift import DriftDisplay
from skspn.plot._filters import FilterDisplay
from skspn.plot._information import MutualInformationDisplay
from skspn.plot._network import BeliefNetworkDisplay
from skspn.plot._outlier import OutlierExplanationDisplay
from skspn.plot._report import SyntheticReportDisplay
from skspn.plot._synthetic import SyntheticDataDisplay
from skspn.plot._trace import TraceDisplay

__all__ = [
    "BeliefNetworkDisplay",
    "CircuitDisplay",
    "ContributionDisplay",
    "DistributionDisplay",
    "DriftDisplay",
    "FilterDisplay",
    "MutualInformationDisplay",
    "OutlierExplanationDisplay",
    "SyntheticDataDisplay",
    "SyntheticReportDisplay",
    "TraceDisplay",
]
