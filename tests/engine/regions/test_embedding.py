"""Random embeddings."""

import numpy as np
import pytest

import bostrat
from bostrat.engine.step import Step
from tests.engine.bench import job_of, tensor

PROBLEM = {
    "parameters": {f"x{i}": {"type": "real", "bounds": [-1, 1]} for i in range(40)},
    "objectives": {"y": "minimize"},
}
QUICK = {"dimensions": 3, "initial": 6, "fit_iterations": 5, "chains": 2, "chain_steps": 2, "raw_samples": 32}


def run(recipe, seed=0):
    study = bostrat.optimize(
        lambda p: (p["x3"] - 0.2) ** 2, PROBLEM, {"name": recipe} | QUICK, seed, budget=9
    )
    assert study.fallbacks == []
    return study.to_frame()[list(PROBLEM["parameters"])].to_numpy(), Step(job_of(study)).domain


def test_alebo_stays_in_one_subspace_of_the_pseudo_inverse_of_unit_columns():
    X, domain = run("alebo")
    lengths = np.linalg.norm(np.linalg.pinv(domain.matrix), axis=0)
    assert lengths == pytest.approx(lengths[0])
    assert (
        np.linalg.matrix_rank(X, tol=1e-9)
        == np.linalg.matrix_rank(np.vstack([X, domain.matrix.T]), tol=1e-9)
        == 3
    )
    assert 0.8 < np.abs(X).max() <= 1


def test_rembo_clips_the_image_of_a_box_and_recovers_the_coordinates():
    X, domain = run("rembo")
    z = domain.project(tensor((X + 1) / 2)).numpy()
    assert (domain.matrix * 3**0.5 / 2).std() == pytest.approx(1, abs=0.2)
    assert np.abs(z).max() <= 1 + 1e-5
    assert (z @ domain.matrix.T).clip(-1, 1) == pytest.approx(X, abs=1e-4)
    assert (np.abs(X) == 1).any()


def test_the_embedding_follows_the_seed():
    assert not np.allclose(run("rembo", seed=1)[1].matrix, run("rembo", seed=2)[1].matrix)


@pytest.mark.parametrize("options", [{"model": "forest"}, {"kernel": "rbf(x1)"}, {"acquisition": "mf-kg"}])
def test_what_cannot_see_through_an_embedding_is_refused(options):
    with pytest.raises(bostrat.SpecError, match="an embedding hides the parameters"):
        bostrat.Study(PROBLEM, {"name": "rembo"} | options)
