"""Molecules as numbers, and how far apart they lie. RDKit is needed only to work out the numbers."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec

import numpy as np
lazy from rdkit import Chem, rdBase
lazy from rdkit.Chem import Descriptors, rdFingerprintGenerator

from bostrat.errors import SpecError
from bostrat.limits import MAX_CATEGORIES
from bostrat.problem.expression import Array
from bostrat.problem.parameters.descriptors import standardised_distances

_PROPERTIES = (
    "MolWt",
    "MolLogP",
    "TPSA",
    "NumHDonors",
    "NumHAcceptors",
    "NumRotatableBonds",
    "NumAromaticRings",
    "FractionCSP3",
    "MaxPartialCharge",
    "MinPartialCharge",
)
_PROPERTY_SHARE, _LIBRARY = 0.2, 200
"""The properties' share of the distance in a library of this size or more, which has trends to follow.
Among a few reagents they mislead, as reactivity follows a molecule's groups more than its bulk."""


def has_rdkit() -> bool:
    return find_spec("rdkit") is not None


@lru_cache(MAX_CATEGORIES)
def describe(smiles: str) -> dict[str, float]:
    """A molecule's properties by name, and by Morgan's code how often it has each atom and its neighbours."""
    with rdBase.BlockLogs():
        options = Chem.SmilesParserParams()
        options.parseName, options.sanitize = False, False  # or "CO 2" would be methanol, named 2
        if (unchecked := Chem.MolFromSmiles(smiles.strip(), options)) is None:
            raise SpecError(
                f"{smiles!r:.200} is not valid SMILES; check its brackets and ring numbers or, "
                "if it is a name, map each name to its SMILES under `smiles`"
            )
        if (molecule := Chem.MolFromSmiles(smiles.strip())) is None:
            causes = "; ".join(each.Message() for each in Chem.DetectChemistryProblems(unchecked))
            raise SpecError(
                f"{smiles!r:.200} is no molecule ({causes:.200}); check its charges and hydrogens"
            )
        properties = {name: getattr(Descriptors, name)(molecule) for name in _PROPERTIES}
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=1, includeChirality=True)
    counts = generator.GetSparseCountFingerprint(molecule).GetNonzeroElements()
    defined = {name: float(f"{value:.5g}") for name, value in properties.items() if math.isfinite(value)}
    return defined | {str(code): float(count) for code, count in counts.items()}


def distances(molecules: Sequence[Mapping[str, float]]) -> Array:
    """The squared distances between described molecules. One without any numbers is no molecule."""
    properties = np.array([[each.get(name, 0.0) for name in _PROPERTIES] for each in molecules])
    structural, physical = _tanimoto_distances(molecules), standardised_distances(properties)
    structural, physical = structural / (structural.mean() or 1), physical / (physical.mean() or 1)
    share = _PROPERTY_SHARE * min(len(molecules) / _LIBRARY, 1)
    return np.asarray((1 - share) * structural + share * physical)


def _tanimoto_distances(molecules: Sequence[Mapping[str, float]]) -> Array:
    """The share of two molecules' fragments that only one of them has, counting repeats."""
    owners: dict[str, list[int]] = {}
    for row, molecule in enumerate(molecules):
        for code in filter(str.isdigit, molecule):
            owners.setdefault(code, []).append(row)
    common = np.zeros((len(molecules), len(molecules)))
    for code, rows in owners.items():
        counts = [molecules[row][code] for row in rows]
        common[np.ix_(rows, rows)] += np.minimum.outer(counts, counts)
    either = np.add.outer(common.diagonal(), common.diagonal()) - common
    return np.asarray((either - common) / either.clip(min=1))
