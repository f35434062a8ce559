"""Write a release's own records into the working directory, for test_earlier_records.py.

Run it once, with that release installed, in a new folder beside this file. Never rewrite an older folder.
"""

import json
from pathlib import Path

from bostrat import Study, sheets

UNIT = {"type": "real", "bounds": [0, 1]}
PLANE = {"parameters": {"u": UNIT, "v": UNIT}, "objectives": {"loss": "minimize"}}
EPOCHS = {"type": "integer", "bounds": [1, 9], "fidelity": 9}
FIDELITIES = PLANE | {"parameters": PLANE["parameters"] | {"epochs": EPOCHS}, "cost": "epochs"}
LIMITED = PLANE | {"outcome_constraints": ["heat <= 1.5"]}
PRIOR = {"deviation": 1, "lengthscale": {"u": 1, "v": 1}}
SAFETY = {"start": [{"u": 0.2, "v": 0.2}], "prior": {"loss": PRIOR, "heat": PRIOR}}
MIXED = LIMITED | {
    "parameters": {
        "u": UNIT,
        "v": UNIT | {"step": 0.05},
        "solvent": {"type": "categorical", "values": ["water", "Et₂O"]},
        "washes": {"type": "integer", "bounds": [1, 4], "when": {"solvent": "water"}},
        "mesh": {"type": "ordinal", "values": [40, 80, 200]},
        "site": {"type": "fixed", "value": "north"},
    },
    "constraints": ["u + v <= 1.6"],
}
STUDIES = {
    "constrained": (LIMITED | {"batch_size": 2}, "auto"),
    "options": (PLANE, {"name": "ucb", "initial": 3, "search": {"restarts": 2}}),
    "front": (PLANE | {"objectives": {"loss": "minimize", "heat": "maximize"}}, "auto"),
    "turbo": (PLANE, {"name": "turbo", "initial": 3}),
    "essi": (PLANE | {"batch_size": 2}, "essi"),
    "embedding": (PLANE, {"name": "rembo", "embedding": {"dimensions": 1}}),
    "fidelities": (FIDELITIES, "auto"),
    "hyperband": (FIDELITIES, "hyperband"),
    "cost": (PLANE | {"cost": "1 + u"}, "pbgi"),
    "safe": (LIMITED | {"noise": "none", "safety": SAFETY}, "auto"),
}


def measure(params):
    """Every outcome that any of the studies has."""
    u, v = params["u"], params["v"]
    return {"loss": (u - 0.7) ** 2 + (v - 0.4) ** 2 + 0.1 / params.get("epochs", 1), "heat": u + v}


def described(trial):
    """What users see of a trial, as JSON types."""
    names = ("params", "label", "values", "reason", "added", "admissible", "repeat_of", "suggested", "source")
    curve = [list(pair) for pair in trial.execution.curve] if trial.execution else None
    return {name: getattr(trial, name) for name in names} | {"curve": curve}


def begun(name, problem, recipe="auto", results=6):
    study = Study(problem, recipe, seed=1, record=f"{name}.jsonl")
    while len(study.trials) < results:
        for trial in study.ask(study.problem.batch_size):
            study.tell(trial, measure(trial.params))
    return study


def eventful():
    study = begun("eventful", MIXED)
    failed, lost, stopped, cancelled, moved = study.ask(5)
    study.fail(failed, "boiled over")
    study.fail(lost, "power cut", learn=False)
    study.stop(stopped, {"worker": 1, "seconds": 2.5, "curve": [(1, 0.9), (2, 0.8)]})
    study.cancel(cancelled)
    study.tell(moved, measure(moved.params), params={"u": 0.125}, noise=0.01)
    study.add(moved.params | {"u": 1.5, "loss": 1, "heat": 2}, source="notebook")
    with study.transaction():
        study.tell(0, {"loss": 0.3, "heat": 1}, correction=True)
        study.add(moved.params | {"u": 0.25, "loss": 0.5}, partial=True)
    study.amend(MIXED | {"budget": 40, "constraints": ["u + v <= 1.7"]}, "lognei")
    for trial in study.confirm()[1:]:
        study.tell(trial, measure(trial.params))
    study.end("out of solvent")
    return study


def borrowing():
    study = begun("borrowing", PLANE, results=3)
    rows = [{"u": at / 4, "v": at % 3 / 2} for at in range(5)]
    study.borrow([row | measure(row) for row in rows], "pilot plant")
    return study


def compared():
    study = Study(PLANE | {"objectives": {"taste": "compare"}}, seed=1, record="compared.jsonl")
    for tie in (False, True, False):
        study.compare(*study.pair(), tie=tie)
    return study


if __name__ == "__main__":
    studies = [*(begun(name, *given) for name, given in STUDIES.items()), borrowing(), compared()]
    for study in studies:
        study.ask()
    sheets.suggest(plate := begun("plate", MIXED), "plate.csv", 3)
    for study in [*studies, plate, eventful()]:
        lines = [json.dumps(described(trial)) + "\n" for trial in study.trials]
        Path(f"{study.record.stem}.expected").write_text("".join(lines))
