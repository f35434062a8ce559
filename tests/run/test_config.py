"""Reading configs and their tables, and what is said about mistakes in them."""

import sys

import pytest

from bostrat import BostratError, RecordError, Study, limits
from bostrat.run.config import Config

CONFIG = """\
problem:
  parameters:
    lr: {type: real, bounds: [1e-5, 1e-1], log: true}
    layers:
      type: integer
      bounds: [1, 8]
  constraints:
    - layers <= 7
    - lr * layers <= 0.5
  objectives:
    loss: minimize
  budget: 4
recipe: sobol
seed: 3
evaluate:
  function: train.py:objective
"""
TRAIN = "def objective(params):\n    return params['layers']\n"

WITH_TABLE = """\
problem:
  parameters:
    solvent: {type: categorical, values: [None, NA, "éther, dry"]}
    lot: {type: categorical, values: ["007", "7"]}
    heat: {type: real, bounds: [-10, 2000]}
    cycles: {type: integer, bounds: [1, 9]}
  objectives: {yield: maximize}
  candidates: table.csv
"""
TABLE = 'solvent,lot,heat,cycles\nNone,007,20.5,1\nNA,7,-5,2\n"éther, dry",007,1.125,3\n'


@pytest.fixture(autouse=True)
def _isolated_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def load(tmp_path):
    def load(text=CONFIG, **others):
        """Other files are named as keywords: `train_py` is train.py."""
        for name, content in {"tune_yaml": text, "train_py": TRAIN, **others}.items():
            path = tmp_path / ".".join(name.rsplit("_", 1))
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Config(tmp_path / "tune.yaml")

    return load


def start(config):
    with config.start() as started:
        return started


def refusal(action):
    with pytest.raises(BostratError) as caught:
        action()
    return str(caught.value)


def test_a_config_starts_the_study_that_it_describes(load, tmp_path):
    study, evaluator = start(load(CONFIG + "threads: 2\n"))
    assert study.problem.parameters["lr"].bounds == (1e-5, 0.1)
    assert (study.seed, study.choice.strategy.name, study.environment.compute.threads) == (3, "sobol", 2)
    assert study.record == tmp_path / "runs" / "tune.jsonl"
    assert evaluator.load()({"layers": 5}) == 5


def test_the_record_is_relative_to_the_config(load, tmp_path):
    assert load(CONFIG + "record: out/a.jsonl\n").record == tmp_path / "out" / "a.jsonl"


@pytest.mark.parametrize("text", ["\ufeff" + CONFIG, CONFIG.replace("\n", "\r\n"), f"---\n{CONFIG}...\n"])
def test_the_way_a_config_was_saved_does_not_matter(load, text):
    assert load(text).problem == load().problem


def test_dates_times_and_old_booleans_stay_text(load):
    values = ["2024-01-02", "2024-13-45", "2024-01-02T10:00:00Z", "12:30", "NO", "on", "="]
    day = f"    day: {{type: categorical, values: [{', '.join(values)}]}}\n    layers:"
    assert list(load(CONFIG.replace("    layers:", day)).problem.parameters["day"].values) == values


def test_anchors_and_merges_are_written_out(load):
    text = CONFIG.replace("lr: {", "lr: &rate {").replace(
        "    layers:", "    wd: {<<: *rate, log: false}\n    layers:"
    )
    decay = load(text).problem.parameters["wd"]
    assert (decay.bounds, decay.log) == ((1e-5, 0.1), False)


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        (CONFIG, "# nothing\n", 1, "the file is empty"),
        (CONFIG, "- 1\n", 1, "expected a mapping"),
        ("[1, 8]", "[1, 8", 7, "flow sequence from line 6"),
        ("      type", "\ttype", 5, "use spaces"),
        ("seed: 3", "seed: \x00", 14, "control character"),
        ("seed: 3", "seed: *other", 14, "undefined alias"),
        ("seed: 3", "seed: 3\nseed: 4", 15, "seed: already given on line 14"),
        ("log: true", "<<: {step: 1}, log: true, log: false", 3, "lr.log: already given"),
        ("seed: 3", "seed: !!python/object/apply:os.getpid []", 14, "!!python/object/apply:os.getpid is not"),
        ("seed: 3", "seed: !!int three", 14, "'three' is not a valid int"),
        ("seed: 3", "seed: {{seed}}", 14, "put it in quotes"),
        ("seed: 3", "sede: 3", 14, "sede: unknown field; did you mean 'seed'?"),
        ("seed: 3", "seed: -1", 14, "seed: should be greater than or equal to 0, got -1"),
        ("seed: 3", "seed: true", 14, "seed: should be a valid integer, got True"),
        ("seed: 3", "threads: 0", 14, "threads: should be greater than or equal to 1"),
        ("seed: 3", "device: gpu", 14, "device: "),
        ("seed: 3", "record: .", 14, "is a folder"),
        ("seed: 3", "record: train.py/a.jsonl", 14, "choose another path"),
        ("problem:", "%YAML 1.3\n---\nproblem:", 1, "not valid YAML"),
        ("type: integer", "type: integr", 5, "layers.type: 'integr' is not known; did you mean 'integer'?"),
        ("[1, 8]", "[8, 1]", 6, "problem.parameters.layers.bounds: the lower bound 8"),
        ("      bounds: [1, 8]\n", "", 4, "layers.bounds: this field is required"),
        ("lr * layers", "lr * layer", 9, "did you mean 'layers'?"),
        ("minimize", "minimum", 11, "did you mean 'minimize'?"),
        ("  budget: 4\n", "", 1, "problem.budget: a run needs a budget"),
        ("budget: 4", "candidates: rows.csv", 12, "there is no file"),
        ("budget: 4", "candidates:\n    - {lr: 0.1, layers: 1}\n    - {lr: 0.1}", 14, "1.layers: no value"),
        ("sobol", "sobel", 13, "did you mean 'sobol'?"),
        ("sobol", "\n  name: turbo\n  regoins: 2", 15, "did you mean 'regions'?"),
        ("sobol", "ehvi", 13, "it needs several objectives. These can: auto, sobol"),
        ("sobol", "\n  name: logei\n  model: absent_module:Model", 15, "No module named 'absent_module'"),
        ("train.py:objective", "trian.py:objective", 16, "did you mean 'train.py'?"),
        ("train.py:objective", "train.py:objectve", 16, "did you mean 'objective'?"),
        ("train.py:objective", "train.py", 16, "write train.py:objective"),
        ("train.py:objective", "absent.module:f", 16, "install it or correct the name"),
        ("evaluate:\n  function: train.py:objective\n", "", 1, "evaluate: a run needs an objective"),
    ],
)
def test_a_mistake_is_placed_and_leaves_no_record(load, tmp_path, old, new, line, expected):
    message = refusal(lambda: start(load(CONFIG.replace(old, new))))
    assert message.startswith(f"{tmp_path / 'tune.yaml'}, line {line}: ")
    assert expected in message
    assert not (tmp_path / "runs").exists()


def test_the_mistaken_line_is_quoted(load):
    assert refusal(lambda: load(CONFIG.replace("[1, 8]", "[8, 1]"))).endswith("\n    bounds: [8, 1]")


def test_a_file_that_cannot_be_read_is_named(load, tmp_path):
    assert "line 2: this is not UTF-8" in refusal(lambda: load("problem:\n  é: 1".encode("cp1252")))
    assert "did you mean 'tune.yaml'?" in refusal(lambda: Config(tmp_path / "tuen.yaml"))
    assert "cannot read" in refusal(lambda: Config(tmp_path))


LAUGHS = "a0: &a0 [lol, lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#" * (limits.MAX_CONFIG_BYTES + 1), "over the limit of 1,000,000 bytes"),
        (LAUGHS, "aliases expand to over 2,000,000 characters"),
        ("problem: &self [*self]", "an alias holds itself"),
        ("- " * 5000, "nests more than 50 deep"),
    ],
    ids=["size", "aliases", "cycle", "depth"],
)
def test_limits_are_enforced(load, text, expected):
    assert expected in refusal(lambda: load(text))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = 1\n1 / 0\n", "train.py, line 2: division by zero"),
        ("def objective(:\n", "SyntaxError"),
        ("import sys\nsys.exit(2)\n", "exits when imported"),
        ("def objective(lr, layers): ...\n", "a function of one argument"),
        ("objective = 3\n", "a function of one argument"),
    ],
)
def test_a_broken_objective_file_is_explained(load, source, expected):
    message = refusal(lambda: start(load(train_py=source)))
    assert "line 16: evaluate.function: " in message
    assert expected in message


def test_an_objective_file_imports_its_siblings(load):
    source = "def objective(params):\n    from config_sibling import SCALE\n    return SCALE\n"
    assert load(train_py=source, config_sibling_py="SCALE = 7").import_code().load()({}) == 7


def test_an_objective_may_be_named_by_module(load):
    config = load(CONFIG.replace("train.py:", "config_module:"), config_module_py=TRAIN)
    assert config.import_code().load()({"layers": 2}) == 2


def test_an_objective_file_replaces_no_loaded_module(load):
    before = sys.modules["random"]
    assert (
        load(CONFIG.replace("train.py", "random.py"), random_py=TRAIN).import_code().load()({"layers": 2})
        == 2
    )
    assert sys.modules["random"] is before


def test_a_config_is_compared_with_its_record_without_changing_it(load):
    config = load()
    Study(config.problem, "sobol", 3, config.record).add({"lr": 0.01, "layers": 2, "loss": 1})
    before = config.record.read_bytes()
    assert load(CONFIG.replace("budget: 4", "budget: 9")).compare_with_record()[0] == 1
    with pytest.raises(RecordError, match=r"loss.goal: from 'minimize' to 'maximize'"):
        load(CONFIG.replace("minimize", "maximize")).compare_with_record()
    assert config.record.read_bytes() == before


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "solvent;lot;heat;cycles\nNone;007;20,5;1\nNA;7;−5;2\néther, dry;007;1,125;3\n",
        "solvent\tlot\theat\tcycles\nNone\t007\t20.5\t1\nNA\t7\t-5\t2.0\néther, dry\t007\t1.125\t3",
        "Plate 1\n\n Solvent , lot,heat,cycles,note\n none ,007 , 20.5,1,a\n,,,\n"
        'NA,7,-5,2\n "éther, dry",007,1.125,3',
    ],
    ids=["clean", "windows", "semicolons", "tabs", "untidy"],
)
def test_a_table_is_read_by_each_parameters_type(load, table):
    candidates = load(WITH_TABLE, table_csv=table).problem.candidates
    assert candidates == (
        {"solvent": "None", "lot": "007", "heat": 20.5, "cycles": 1},
        {"solvent": "NA", "lot": "7", "heat": -5.0, "cycles": 2},
        {"solvent": "éther, dry", "lot": "007", "heat": 1.125, "cycles": 3},
    )
    assert type(candidates[0]["cycles"]) is int


def test_a_table_may_hold_booleans_and_leave_out_what_does_not_apply(load):
    text = """\
problem:
  parameters:
    stir: {type: categorical, values: [true, false]}
    rpm: {type: ordinal, values: [100, 200], when: {stir: true}}
    site: {type: fixed, value: lab}
  objectives: {yield: maximize}
  candidates: table.csv
"""
    assert load(text, table_csv="stir,rpm\nTRUE,200\nfalse,\n").problem.candidates == (
        {"stir": True, "rpm": 200, "site": "lab"},
        {"stir": False, "site": "lab"},
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("20.5", '"1,234"', "row 2, column 'heat': '1,234' is ambiguous; write 1234 or 1.2340"),
        ("20.5", '"20,5"', "row 4, column 'heat': '1.125' is ambiguous"),
        ("20.5", "≥90%", "row 2, column 'heat': expected a finite number, got '≥90%'"),
        ("20.5", "", "row 2, column 'heat': no value was given"),
        ("20.5", "20,5", "row 2: more cells than columns"),
        ("-5,2", "-5,2.5", "row 3, column 'cycles': expected a whole number"),
        ("NA,7", "NA,07", "row 3, column 'lot': '07' is not one of the values"),
        ('dry"', "dry", "row 4: unexpected end of data"),
        ("heat", "temperature", "row 1: exactly one column must be named 'heat'"),
        ("cycles", "cycles,heat", "row 1: exactly one column must be named 'heat'"),
        (TABLE, "", "is empty"),
    ],
)
def test_a_doubtful_cell_is_placed(load, old, new, expected):
    message = refusal(lambda: load(WITH_TABLE, table_csv=TABLE.replace(old, new)))
    assert "tune.yaml, line 8: problem.candidates: " in message
    assert "table.csv" in message
    assert expected in message
