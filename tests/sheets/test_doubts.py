"""An ordinary sheet is read. A doubtful one has every doubt listed, nothing recorded, and a way to go on."""

import re

import pytest
import xlsxwriter

from bostrat import Problem, Study, sheets
from bostrat.sheets.doubts import MAX_DOUBTS
from tests.sheets.helpers import fill, load, refusal, save, store

RANGE = {"type": "real", "bounds": [10, 90]}


def study_of(parameters=None, outcome="yield", **more):
    problem = {"parameters": parameters or {"heat": RANGE}, "objectives": {outcome: "maximize"}, **more}
    return Study(problem, "sobol", 0)


def listing(*values, kind="categorical"):
    return study_of({"x": {"type": kind, "values": list(values)}})


def recorded(study):
    return [[*trial.params.values(), *trial.values.values()] for trial in study.trials]


def places(message):
    return sorted(
        (int(row), column) for row, column in re.findall(r", row (\d+)(?:, column '(.*?)')?:", message)
    )


@pytest.fixture
def sheet(tmp_path):
    def write(*lines, name="a.csv"):
        (path := tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


def test_every_doubt_is_listed_at_once(sheet):
    study = study_of({"heat": RANGE, "base": {"type": "categorical", "values": ["DBU"]}}, "yield (%)")
    rows = ["20,DBU,5", "warm,KOH,<0.5", "900,DBU,n.d.", ",DBU,-7", "20,DBU,5,6"]
    path = sheet("heat,base,yield (%)", *rows)
    message = refusal(sheets.tell, study, path)
    errors = [(3, "base"), (3, "heat"), (4, "yield (%)"), (5, "heat"), (6, "")]
    assert places(message) == sorted([*errors, (4, "heat"), (5, "yield (%)")])
    assert (
        "'n.d.' is not a number; say what it means in the config, under outcomes.yield (%).words" in message
    )
    assert places(refusal(sheets.tell, study, path, overrule=True)) == errors
    assert not study.trials


def test_the_list_of_doubts_has_an_end(sheet):
    message = refusal(
        sheets.tell, study_of(), sheet("heat,yield", *(f"warm {n},1" for n in range(3 * MAX_DOUBTS)))
    )
    assert len(places(message)) == MAX_DOUBTS


def test_one_doubt_in_many_rows_takes_one_line(sheet):
    message = refusal(sheets.tell, study_of(), sheet("heat,yield", *["20,n.d."] * 4, "warm,1"))
    assert places(message) == [(2, "yield"), (6, "heat")]
    assert "So too in rows 3, 4, 5\n" in message


@pytest.mark.parametrize(
    ("cells", "questioned", "as_they_stand"),
    [
        ([(0.3, "0%"), 0.45], [3], [30, 0.45]),
        ([(30, "0%"), (45, "0%")], [2, 3], [3000, 4500]),
        ([130, -4], [2, 3], [130, -4]),
        (["1,234", 5], [2, 2], [1234, 5]),
    ],
)
def test_a_question_is_asked_once_and_can_be_overruled(tmp_path, cells, questioned, as_they_stand):
    study = study_of(outcome="gain (%)")
    path = save(tmp_path / "a.xlsx", [["heat", "gain (%)"], *([20, cell] for cell in cells)])
    message = refusal(sheets.tell, study, path)
    assert ([row for row, _ in places(message)], study.trials) == (questioned, [])
    assert message.count("--overrule") == len(questioned)
    sheets.tell(study, path, overrule=True)
    assert [row[1] for row in recorded(study)] == as_they_stand
    assert sheets.tell(study, path).unchanged == 2


def test_a_percentage_that_is_known_to_pass_100_may_do_so_again(sheet):
    study = study_of(outcome="strain (%)")
    sheets.tell(study, sheet("heat,strain (%)", "20,300"), overrule=True)
    assert sheets.tell(study, sheet("heat,strain (%)", "30,420")).added == 1
    assert "4200% is not between" in refusal(sheets.tell, study, sheet("heat,strain (%)", "40,4200"))


def test_a_column_of_percentages_is_read_as_shown_and_never_pooled_with_fractions(tmp_path, sheet):
    shown = save(tmp_path / "a.xlsx", [["heat", "yield"], [20, (0.3, "0%")], [30, (0.45, "0%")]])
    fractions = sheet("heat,yield", "40,0.5")
    (note,) = sheets.tell(study := study_of(), shown).notes
    assert (recorded(study), "is in %" in note) == ([[20, 30], [30, 45]], True)
    assert "write 50% or 0.5%" in refusal(sheets.tell, study, fractions)
    sheets.tell(study := study_of(), fractions)
    assert "may mean 30 or 0.3" in refusal(sheets.tell, study, shown)


def test_hidden_and_struck_out_rows_are_questioned(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        page, struck = book.add_worksheet(), book.add_format({"font_strikeout": True})
        for number, row in enumerate([["heat", "yield", "note"], [20, 1], [30, 2], [40, 3], [50, 4], [60]]):
            page.write_row(number, 0, row)
        for hidden in (2, 5):
            page.set_row(hidden, options={"hidden": True})
        page.write("B4", 3, struck)
        page.write("C5", "redo", struck)
    message = refusal(sheets.tell, study := study_of(), path)
    assert places(message) == [(3, ""), (4, "")]
    assert "row 3: it is hidden" in message
    assert "row 4: it is struck out" in message
    assert "it is hidden" in refusal(sheets.draft, path, {"yield": "maximize"})
    assert "--overrule" not in refusal(sheets.read_results, path, study.problem)
    assert sheets.tell(study, path, overrule=True).added == 4


@pytest.mark.parametrize(
    ("listed", "typed"),
    [
        ("c1ccoc1", "C1CCOC1"),
        ("C1CCSC1", "c1ccsc1"),
        ("Co", "CO"),
        ("CsF", "CSF"),
        ("5 mW", "5 MW"),
        ("Aa", "AA"),
        ("RrYy", "RRYY"),
        ("3 mPa", "3 MPa"),
        ("c1cc[se]c1", "C1CC[Se]C1"),
    ],
)
def test_case_that_has_a_meaning_is_kept(sheet, listed, typed):
    path = sheet("x,yield", f"{listed},1", f"{typed},2")
    assert "case has a meaning" in refusal(sheets.tell, listing(listed, "other"), path)
    assert set(sheets.draft(path, {"yield": "maximize"}).parameters["x"]["values"]) == {listed, typed}


@pytest.mark.parametrize(
    ("listed", "typed"), [("THF", "thf"), ("No", "NO"), ("K2CO3", "k2co3"), ("L1", "l1"), ("5 mL", "5 ml")]
)
def test_other_case_does_not_matter(sheet, listed, typed):
    sheets.tell(study := listing(listed, "other"), sheet("x,yield", f"{typed},1"))
    assert recorded(study) == [[listed, 1]]


@pytest.mark.parametrize(
    "lines",
    [
        ["n,heat,base,yield", "1,20,DBU,1", "2,40,max,3", "Mean,30,,2", "Max,40,,3"],
        ["n,heat,base,yield", "a,20,DBU,1", "b,40,max,3", "Std. dev.,14,,1.4"],
        ["n,heat,base,yield", "1,20,DBU,1", "Subtotal,20,,1", "2,40,max,3", "Subtotal,40,,3"],
        ["base,heat,yield", "DBU,20,1", "max,40,3", "Total:,,4"],
        ["heat,base,yield,note", "20,DBU,1,", "40,max,3,", "30,DBU,2,average"],
        ["n,heat,base,yield", "a,20,DBU,1", "b,40,max,3", "Mean of both,30,DBU,2"],
        ["id,heat,base,yield", ",20,DBU,1", ",40,max,3", "Average,30,,2"],
    ],
)
def test_summary_rows_are_no_experiments(sheet, lines):
    study = study_of({"heat": RANGE, "base": {"type": "categorical", "values": ["DBU", "max"]}})
    assert "is about the other rows" in sheets.tell(study, sheet(*lines)).notes[0]
    assert recorded(study) == [[20, "DBU", 1], [40, "max", 3]]


@pytest.mark.parametrize(
    ("lines", "row"),
    [
        (["Max,20,1", "Eva,30,2", "Eva,40,4"], 2),
        (["Eva,20,1", "Eva,40,4", "Max,30,2"], 4),
        (["1,20,1", "2,40,4", "Moyenne,30,2.5"], 4),
        (["1,20,4", "2,40,1", "Best,20,4"], 4),
    ],
)
def test_a_row_that_may_be_a_summary_is_questioned(sheet, lines, row):
    path = sheet("who,heat,yield", *lines)
    assert places(refusal(sheets.tell, study := study_of(), path)) == [(row, "who")]
    assert sheets.tell(study, path, overrule=True).added == 3


@pytest.mark.parametrize(
    "lines",
    [
        ["heat,note,yield", "20,,1", "30,average stirring,7", "40,,3"],
        ["name,heat,yield", "a,20,1", "b,30,7", "Total synthesis,40,3"],
        ["n,heat,yield", "1,20,1", "2,30,7", "redo,40,3"],
    ],
)
def test_a_word_alone_drops_no_experiment(sheet, lines):
    assert sheets.tell(study := study_of(), sheet(*lines)).notes == []
    assert recorded(study) == [[20, 1], [30, 7], [40, 3]]


def test_the_mean_of_each_group_is_no_experiment(sheet):
    groups = ["a1,20,1", "a2,30,2", "Mean,25,1.5", "b1,40,5", "b2,60,8", "Mean,50,6.5"]
    assert sheets.tell(study_of(), sheet("n,heat,yield", *groups)).added == 4


def test_fractions_after_percentages_are_questioned(sheet):
    study = study_of(outcome="gain (%)")
    assert sheets.tell(study, sheet("heat,gain (%)", "20,35", "30,4")).added == 2
    for rows in (["40,0.62"], ["40,0.62", "50,0.7"]):
        message = refusal(sheets.tell, study, sheet("heat,gain (%)", *rows, name="b.csv"))
        assert (len(places(message)), "write 62% or 0.62%" in message) == (len(rows), True)
    assert sheets.tell(study, sheet("heat,gain (%)", "40,0.6%", "50,0.7%", name="b.csv")).added == 2


@pytest.mark.parametrize(("cell", "overrule"), [("0.37", True), ("0.37%", False)])
def test_a_lone_fraction_is_questioned_but_can_be_recorded(sheet, cell, overrule):
    study, rows = study_of(outcome="gain (%)"), ["heat,gain (%)", "20,52", "30,0", "40,78"]
    message = refusal(sheets.tell, study, sheet(*rows, "50,0.37"))
    assert (places(message), study.trials) == ([(5, "gain (%)")], [])
    sheets.tell(study, sheet(*rows, f"50,{cell}"), overrule=overrule)
    assert recorded(study)[-1] == [50, 0.37]
    assert sheets.tell(study, sheet(*rows, f"50,{cell}", "60,45")).added == 1


@pytest.mark.parametrize(
    ("outcome", "results"),
    [
        ("gain (%)", [52, 0.37, 3.5, 78]),
        ("gain (%)", [52, 1, 78]),
        ("haze (%)", [0.2, 0.37, 0.5, 14]),
        ("loss", [52, 0.37, 78]),
    ],
)
def test_a_low_result_in_good_company_is_not_questioned(sheet, outcome, results):
    path = sheet(f"heat,{outcome}", *(f"20,{result}" for result in results))
    assert sheets.tell(study_of(outcome=outcome), path).added == len(results)


@pytest.mark.parametrize(
    "lines",
    [
        ["wait,yield", "hours,%", "20,5"],
        ["wait [h],yield (%)", "20,5"],
        ["wait_h,yield", "20,5"],
        ["h,%", "wait,yield", "20,5"],
        ["wait,yield", "20 h,5"],
    ],
)
@pytest.mark.parametrize(
    "later", [["wait,yield", "min,", "30,6"], ["wait (min),yield", "30,6"], ["wait,yield", "30 min,6"]]
)
def test_units_are_remembered_and_never_pooled(sheet, lines, later):
    sheets.tell(study := study_of({"wait": RANGE}), sheet(*lines))
    assert "is in min" in refusal(sheets.tell, study, sheet(*later, name="b.csv"))
    sheets.tell(study, sheet("wait (hr),yield", "40,7", name="c.csv"))
    assert recorded(study) == [[20, 5], [40, 7]]


def test_a_first_row_of_words_is_not_taken_for_units(sheet):
    message = refusal(sheets.tell, study_of(), sheet("heat,yield", "rt,trace", "20,5"))
    assert places(message) == [(2, "heat"), (2, "yield")]


def test_units_are_remembered_from_a_plate_with_ids(sheet):
    (study := study_of()).ask(2)
    sheets.tell(study, sheet("id,yield (g)", "0,5"))
    assert "it is in mg, but 'yield' is in g" in refusal(sheets.tell, study, sheet("id,yield (mg)", "1,5000"))


def test_cells_may_repeat_the_unit_of_their_column(sheet):
    study = study_of({"Heat (°C)": RANGE, "wait_h": RANGE})
    sheets.tell(study, sheet("heat (°c),WAIT_H,yield", "20 °C,12h,1", "30,14 hours,2"))
    assert recorded(study) == [[20, 12, 1], [30, 14, 2]]
    wrong = sheet("Heat (°C),wait_h,yield", "70 °F,30 min,3k")
    assert len(places(refusal(sheets.tell, study, wrong))) == 3


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["heat,yield", '20,"4,500"', '30,"1,020.5"'], [[20, 4500], [30, 1020.5]]),
        (["heat;yield", "20;4.500", "30;1.020,5"], [[20, 4500], [30, 1020.5]]),
        (["heat,yield", '20,"4,500"', '30,"2,000,000"'], [[20, 4500], [30, 2e6]]),
        (["heat,yield", '20.5,"4,500"', "30,900"], [[20.5, 4500], [30, 900]]),
        (["heat;yield", "20;7,5 ± 0,5", "30;8+/-1"], [[20, 7.5, 0.5], [30, 8, 1]]),
        (["heat,yield (%)", "20,7 ± 2 %"], [[20, 7, 2]]),
        (["heat,yield,yield (g)", "20,7,1"], [[20, 7]]),
    ],
)
def test_ordinary_numbers_are_read(sheet, lines, expected):
    sheets.tell(study := study_of(), path := sheet(*lines))
    assert recorded(study) == expected
    assert sheets.tell(study, path).unchanged == len(expected)


def test_a_comma_among_decimal_points_is_questioned(sheet):
    assert "is ambiguous" in refusal(sheets.tell, study_of(), sheet("heat,yield", '20,"1,250"', "30,1.4"))


def test_two_deviations_for_one_result_are_refused(sheet):
    assert "keep one" in refusal(sheets.tell, study_of(), sheet("heat,yield,yield_sd", "20,7 ± 2,3"))


def test_replicates_in_columns_get_a_remedy(sheet):
    for titles in ("yield 1,yield 2", "yield A,yield B", "Rep 1,Rep 2"):
        assert "a row of its own" in refusal(sheets.tell, study_of(), sheet(f"heat,{titles}", "20,1,2"))
    assert "a row of its own" in sheets.tell(study_of(), sheet("heat,yield,yield_rep2", "20,1,2")).notes[0]


@pytest.mark.parametrize("row", ["20,80,fail", "20,,failed", "20,failed,1", "20,80,mishap"])
def test_a_word_in_one_test_never_ends_the_whole_trial_unasked(sheet, row):
    study, path = study_of(outcome_constraints=["clear >= 5"]), sheet("heat,yield,clear", row)
    assert "this measurement or the whole experiment" in refusal(sheets.tell, study, path)
    sheets.tell(study, path, overrule=True)
    assert study.trial(0).status == "failed"


def test_a_failed_experiment_needs_no_question_and_a_passed_test_needs_a_meaning(sheet):
    study = study_of(outcome_constraints=["clear <= 0.5"])
    assert "`type: binary`" in refusal(sheets.tell, study, sheet("heat,yield,clear", "20,80,pass"))
    assert sheets.tell(study, sheet("heat,yield,clear", "20,failed,", "30,failed,failed")).added == 2


@pytest.mark.parametrize("kind", ["categorical", "ordinal"])
@pytest.mark.parametrize("digits", [None, 15, 6, 2])
def test_a_rounded_listed_value_is_that_value(tmp_path, kind, digits):
    values = [1 / 6, 0.1 + 0.2, 1 / 3]
    sheets.suggest(study := listing(*values, kind=kind), path := tmp_path / "a.xlsx", 3)
    rows = load(fill(path, "yield", [1, 2, 3]))
    if digits:
        path = store(tmp_path / "a.csv", [row | {"x": f"{row['x']:.{digits}g}"} for row in rows])
    assert sheets.tell(study, path).changed_settings == []
    sheets.tell(fresh := listing(*values, kind=kind), path, ignore=["id"])
    assert sorted(trial.params["x"] for trial in fresh.trials) == values


def test_a_rounded_step_or_candidate_is_that_value_but_another_number_is_not(sheet):
    path = sheet("x,yield", "0.666667,1", "0.7,2")
    unit = {"type": "real", "bounds": [0, 1]}
    for study in (
        study_of({"x": unit | {"step": 1 / 3}}),
        study_of({"x": unit}, candidates=[{"x": 2 / 3}, {"x": 0.71234567}]),
        listing(1 / 3, 2 / 3, kind="ordinal"),
    ):
        sheets.tell(study, path)
        assert [trial.params["x"] for trial in study.trials] == [pytest.approx(2 / 3, abs=1e-15), 0.7]


def test_candidates_have_their_doubts_listed_too(sheet):
    space = Problem.from_dict({"parameters": {"heat": RANGE}, "objectives": {"y": "minimize"}}).space
    assert len(places(refusal(sheets.read_candidates, sheet("heat", "warm", "20,5", "hot"), space))) == 2
