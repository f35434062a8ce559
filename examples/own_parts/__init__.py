"""Parts from outside bostrat, written with its public names alone. docs/guide-parts.md explains them."""

from own_parts.acquisition import RandomizedUCB
from own_parts.batch import KeepApart
from own_parts.generator import Evolution
from own_parts.model import RationalQuadraticGP
from own_parts.region import Zoom
from own_parts.wrapper import PriorWeighted

__all__ = ["Evolution", "KeepApart", "PriorWeighted", "RandomizedUCB", "RationalQuadraticGP", "Zoom"]
__version__ = "1.0"
