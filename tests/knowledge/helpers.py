import bostrat

UNIT = {"type": "real", "bounds": [0, 1]}


def problem(**fields):
    return {"parameters": {"a": UNIT, "b": UNIT}, "objectives": {"y": "minimize"}} | fields


def bowl(params):
    return (params["a"] - 0.7) ** 2 + (params["b"] - 0.2) ** 2


def run(study, measure, count, **asking):
    for _ in range(count):
        (trial,) = study.ask(**asking)
        study.tell(trial, measure(trial.params))
    return study


def line(measure, count, **fields):
    """A study of one parameter, with evenly spaced results."""
    study = bostrat.Study(problem(parameters={"a": UNIT}) | fields, seed=0)
    points = [at / (count - 1) for at in range(count)]
    results = [each if isinstance(each := measure(a), dict) else {"y": each} for a in points]
    study.add({"a": a} | result for a, result in zip(points, results, strict=True))
    return study
