"""Sum-product autoencoding: embeddings of rows, and label sets predicted from features."""

from skspn.autoencoding._activations import Activations, Members
from skspn.autoencoding._choices import follow, share_out
from skspn.autoencoding._codes import Codes, OneHotCodes
from skspn.autoencoding._decisions import OBJECTIVES, best_overlap
from skspn.autoencoding._embedding import Embedding
from skspn.autoencoding._factor_model import FactorModel
from skspn.autoencoding._fourier_ridge import FourierFeatures, FourierRidge
from skspn.autoencoding._label_model import LabelModel
from skspn.autoencoding._nodes import Nodes
from skspn.autoencoding._predictors import BinaryClassifiers, Linear, fit_classifier, fit_copy
from skspn.autoencoding._rich import RichEmbedding, fill
from skspn.autoencoding._rows import merge_repeats
from skspn.autoencoding._set_mixture import N_FEATURES, SetMixture
from skspn.autoencoding._values import Values, are_labels
