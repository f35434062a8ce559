"""Molecules and sheets describe categories, and the record keeps their numbers."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import bostrat
from bostrat import BostratError, Categorical, RecordError, SpecError
from bostrat.problem.parameters import categorical
from bostrat.problem.parameters.descriptors import MOST_COLUMNS
from bostrat.reports import style
from bostrat.run.config import Config
from tests.sheets.helpers import save

SOLVENTS = {
    "methanol": "CO",
    "ethanol": "CCO",
    "hexane": "CCCCCC",
    "heptane": "CCCCCCC",
    "toluene": "Cc1ccccc1",
    "xylene": "Cc1ccccc1C",
}
SHEET = [["solvent", "CAS", "polarity", "size"], ["water", "7732-18-5", 10.2, 1], ["None", "", 0, 0]]
SHEET += [["oil", "8012-95-1", 0.1, 9]]
NUMBERS = {"polarity": (0.1, 10.2, 0), "size": (9, 1, 0)}


def problem(**solvent):
    parameters = {"solvent": {"type": "categorical"} | solvent, "x": {"type": "real", "bounds": [0, 1]}}
    return {"parameters": parameters, "objectives": {"y": "minimize"}}


def config(folder, solvent):
    (path := folder / "screen.yaml").write_text(
        "problem:\n  objectives: {y: minimize}\n  parameters:\n    x: {type: real, bounds: [0, 1]}\n"
        f"    solvent:\n      type: categorical\n      {solvent.replace('; ', '\n      ')}\n"
    )
    return Config(path)


def begun(fields, record):
    study = bostrat.Study(fields, seed=0, record=record)
    for _ in range(2):
        for trial in study.ask(4):
            study.tell(trial, len(trial.params["solvent"]) + trial.params["x"])
    return study


def remove_rdkit(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    monkeypatch.setattr(categorical, "describe", None)


def test_each_molecule_lies_nearest_to_its_homologue():
    named, bare = Categorical(smiles=SOLVENTS), Categorical(values=[*SOLVENTS.values()], descriptors="smiles")
    distances = squareform(pdist(named.levels())) + 9 * np.eye(6)
    assert distances.argmin(axis=1).tolist() == [1, 0, 3, 2, 5, 4]
    assert named.values == tuple(SOLVENTS)
    assert np.array_equal(named.levels(), bare.levels())


@pytest.mark.parametrize(
    "values",
    [
        ["C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O"],
        ["CCO", "OCC", "C(O)C", None, "[Cs+].[Cs+].[O-]C([O-])=O", "[Pd]"],
        [
            "C[C@H](N)O",
            "C[C@@H](N)O",
            *("C" * size + end for size in range(1, 15) for end in ("O", "N", "Cl")),
        ],
        ["O"],
    ],
)
def test_twins_salts_and_no_molecule_stay_apart_in_a_few_columns(values):
    parameter = Categorical(values=values, descriptors="smiles")
    levels = parameter.levels()
    assert parameter.decode(levels) == values
    assert parameter.width <= MOST_COLUMNS and 0 <= levels.min() <= levels.max() <= 1
    assert (pdist(levels) > 0.01).all()


def test_a_molecules_results_speak_for_its_homologue():
    study = bostrat.Study(problem(smiles=SOLVENTS), seed=0)
    known = {"methanol": 9, "hexane": 1, "toluene": 5}
    study.add({"solvent": name, "x": x, "y": y + x} for name, y in known.items() for x in (0, 0.5, 1))
    untried = study.predict([{"solvent": name, "x": 0.5} for name in ("heptane", "xylene", "ethanol")])["y"]
    assert (np.diff(untried) > 1).all()
    assert "solvent is modelled by the fragments and properties" in study.explain()


@pytest.mark.parametrize(
    ("solvent", "message"),
    [
        (
            "descriptors: smiles; values:; - CO; - c1ccccc",
            "line 10: .*values.1: 'c1ccccc' is not valid SMILES",
        ),
        ("descriptors: smiles; values:; - CO 2; - C", "line 9: .*not valid SMILES"),
        ("descriptors: smiles; values: [XPhos, CO]", "map each name to its SMILES"),
        ("descriptors: smiles; values: [1, 2]", "1 is not SMILES"),
        ("smiles:;   a: CO;   b: C(C)(C)(C)(C)C", "line 9: .*smiles.b: .* is no molecule .*valence"),
        ("values: [water, oil]; smiles: {water: O, oill: CC}", "needs its SMILES; did you mean 'oill'"),
        ("values: [a, b]; descriptors: smile", "line 8: .*expected `smiles`, the path"),
        ("values: [a, b]; descriptors: none.csv", "line 8: .*there is no file"),
        ("values: [water, ether]; descriptors: solvents.csv", "line 8: .*no row for 'ether'"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(solvent, message, tmp_path, capfd):
    save(tmp_path / "solvents.csv", SHEET)
    with pytest.raises(BostratError, match=message):
        config(tmp_path, solvent)
    assert capfd.readouterr().err == ""


def test_a_record_opens_resumes_drops_a_molecule_and_replays_without_rdkit(tmp_path, monkeypatch):
    written = f"smiles: {SOLVENTS}"
    fields, record = config(tmp_path, written).problem.to_dict(), tmp_path / "runs" / "screen.jsonl"
    begun(fields, record)
    remove_rdkit(monkeypatch)

    assert config(tmp_path, written).compare_with_record() == (8, [])
    assert bostrat.Study(problem(smiles=SOLVENTS), record=record).amendments == []
    study = config(tmp_path, written).open()
    study.ask()
    study.amend(problem(smiles={name: SOLVENTS[name] for name in ("hexane", "toluene")}))
    assert study.ask()[0].params["solvent"] in ("hexane", "toluene")
    assert bostrat.replay(record).ok
    with pytest.raises(SpecError, match=r"'water' needs RDKit.*\[chem\]"):
        study.amend(problem(smiles=SOLVENTS | {"water": "O"}))
    with pytest.raises(SpecError, match="needs RDKit"):
        bostrat.Study(problem(smiles=SOLVENTS), record=tmp_path / "new.jsonl")
    assert not (tmp_path / "new.jsonl").exists()


def test_another_rdkit_describes_only_the_new_molecules(tmp_path, monkeypatch):
    values, record = list(SOLVENTS.values()), tmp_path / "r.jsonl"
    before = begun(problem(values=values, descriptors="smiles"), record).problem.parameters["solvent"]
    monkeypatch.setattr(categorical, "describe", lambda smiles: {"MolWt": 1.0})

    assert (
        study := bostrat.Study(problem(values=values, descriptors="smiles"), record=record)
    ).amendments == []
    amended = problem(values=[*values[1:], "O"], descriptors="smiles")
    assert study.amend(amended) == ["parameters.solvent.values: added 'O'; dropped 'CO'"]
    assert study.problem.parameters["solvent"].molecules == before.molecules | {"O": {"MolWt": 1}}
    assert study.amend(amended) == []
    assert study.ask()[0].params["solvent"] != "CO"


def test_names_may_gain_their_smiles_in_mid_study():
    study = begun(problem(values=list(SOLVENTS)), None)
    with pytest.raises(RecordError, match="need the SMILES of 'ethanol'"):
        study.amend(problem(smiles={"methanol": "CO", "water": "O"}))
    assert study.amend(problem(smiles=SOLVENTS))
    assert study.ask() and study.fallbacks == []


@pytest.mark.parametrize("name", ["solvents.csv", "solvents.xlsx"])
def test_a_sheet_gives_its_columns_of_numbers(name, tmp_path):
    path, values = save(tmp_path / name, SHEET), ["oil", "water", "None"]
    beside_config = config(tmp_path, f"values: {values}; descriptors: {name}").problem.parameters["solvent"]
    assert beside_config == Categorical(values=values, descriptors=path)
    assert beside_config.descriptors == NUMBERS
    assert config(tmp_path, f"descriptors: {name}").problem.parameters["solvent"].values == (
        "water",
        "None",
        "oil",
    )


def test_a_configs_sheet_may_have_a_title_and_decimal_commas(tmp_path):
    (tmp_path / "s.csv").write_text("Our solvents;;\nno;solvent;polarity\nA;water;10,2\nB;oil;0,1\n")
    found = config(tmp_path, "values: [oil, water]; descriptors: s.csv").problem.parameters["solvent"]
    assert found.descriptors == {"polarity": (0.1, 10.2)}


def test_a_table_may_give_smiles_or_be_indexed_by_value():
    structures = pd.DataFrame({"name": SOLVENTS.keys(), "SMILES": SOLVENTS.values()})
    assert Categorical(descriptors=structures) == Categorical(smiles=SOLVENTS)
    numbers = pd.DataFrame(NUMBERS, index=["oil", "water", "None"])
    assert Categorical(descriptors=numbers) == Categorical(values=[*numbers.index], descriptors=NUMBERS)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["ether", "", "", 4], "'ether' is blank under 'polarity'"),
        (["ether", "", "high", 4], "'ether' has 'high' under 'polarity'"),
        (["oil", "", 0.2, 9], "different rows for 'oil'"),
    ],
)
def test_a_gap_in_a_sheet_is_named(row, message, tmp_path):
    with pytest.raises(SpecError, match=message):
        Categorical(descriptors=save(tmp_path / "s.csv", [*SHEET, row]))


def test_many_descriptors_keep_their_distances_in_a_few_columns():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 200)) * 10.0 ** rng.integers(-9, 9, 200)
    parameter = Categorical(
        values=range(40), descriptors={f"d{at}": each for at, each in enumerate(table.T.tolist())}
    )
    assert parameter.width <= 4
    assert np.corrcoef(pdist(parameter.levels()), pdist(table / table.std(axis=0)))[0, 1] > 0.99


def test_long_smiles_get_short_ticks_that_differ():
    values = [f"{'C' * 20}{middle}{'C' * 20}" for middle in "ON"] + ["CO"]
    ticks = style.axis("ligand", Categorical(values=values))["ticktext"]
    assert len(set(ticks)) == 3 and max(map(len, ticks)) < 30 and ticks[2] == "CO"
