import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from djlpy.cli.evaluation import Evaluation
from djlpy.formats import ModelFile, save_model
from djlpy.sklearn import ReduNetClassifier


def score(result, name):
    return float(re.search(rf"^{name}  +(-?[\d.]+)", result.stdout, re.MULTILINE)[1])


@pytest.mark.parametrize("model", ["redunet", "softmax", "mlp"])
def test_fit_predict_transform(djlpy, fit, trees, model):
    trees["girth"][3] = ""
    result = fit(trees, f"--model {model} --report report.html")
    assert score(result, model) == 1
    assert score(result, "baseline: the commonest class") == 0.333
    assert re.search(r"^elm +0 +5 +0$", result.stdout, re.MULTILINE)
    assert "Fitting" in result.stderr
    assert "Fitting" not in result.stdout
    assert Path("report.html").read_text("utf-8").count("<img") == 4
    assert djlpy("predict model data.csv").rows == [[name] for name in ["kind", *trees["kind"]]]
    header, *rows = djlpy("transform model data.csv").rows
    features = np.array(rows, float)
    assert features.shape == (60, len(header))
    assert metrics.silhouette_score(features, trees["kind"]) > 0.2


def probabilities(djlpy):
    return np.array(djlpy("predict model data.csv --probabilities").rows)[1:, 1:].astype(float)


def test_redunet_is_the_estimator_at_its_defaults(djlpy, fit, trees):
    del trees["soil"]
    assert score(fit(trees, "--model redunet --seed 3"), "redunet with no layers") == 1
    x = np.column_stack([trees["height"], trees["girth"]])
    expected = ReduNetClassifier(random_state=3).fit(x, trees["kind"]).predict_proba(x)
    np.testing.assert_allclose(probabilities(djlpy), expected, atol=1e-9)


def test_a_file_that_holds_the_estimators_state_predicts(djlpy, fit, trees):
    del trees["soil"]
    fit(trees)
    x = np.column_stack([trees["height"], trees["girth"]])
    classifier = ReduNetClassifier().fit(x, np.arange(60) % 3)
    learner, arrays = classifier.state()
    with ModelFile("model", "table model", 1) as file:
        metadata = file.metadata | {"model": "redunet", "learner": learner}
    save_model("model", "table model", 1, arrays, metadata)
    np.testing.assert_allclose(probabilities(djlpy), classifier.predict_proba(x), atol=1e-9)


def test_a_long_table_is_searched_once_in_single_precision(djlpy, fit, trees, monkeypatch):
    monkeypatch.setattr("djlpy.cli.fit._MOST_ROWS_TO_COMPARE", 40)
    monkeypatch.setattr("djlpy.cli.learners.redunet._MOST_DOUBLE_ROWS", 40)
    monkeypatch.setattr("djlpy.cli.learners.redunet._ROWS_TO_SETTLE", 20)
    assert "no layers" not in fit(trees, "--model redunet").stdout
    assert djlpy("predict model data.csv").rows[1:] == [[name] for name in trees["kind"]]
    with ModelFile("model", "table model", 1) as file:
        assert file.metadata["learner"]["pipeline"]["operators"]["counts"] == [20, 20, 20]
        assert file.shapes["lifting.landmarks"][0] == 45
        assert file.read("lifting.landmarks").dtype == "float32"


def test_a_long_table_of_few_groups_is_lifted_again(fit, trees, monkeypatch):
    monkeypatch.setattr("djlpy.cli.learners.redunet._ROWS_TO_SETTLE", 20)
    fit(trees | {"site": list("pqrs") * 15}, "--model redunet --group site")
    with ModelFile("model", "table model", 1) as file:
        assert file.shapes["lifting.landmarks"][0] == 60


def test_a_class_that_the_groups_hold_out_is_in_the_saved_model(djlpy, fit, trees, monkeypatch):
    monkeypatch.setattr("djlpy.cli.learners.redunet._ROWS_TO_SETTLE", 0)
    trees["kind"] = ["oak" if kind == "oak" else "other" for kind in trees["kind"]]
    trees["plot"] = ["a" if at % 3 == 2 or at < 30 else "b" for at in range(60)]
    result = fit(trees, "--model redunet --group plot")
    assert "the groups leave no training row of 'oak'" in result.stdout
    assert djlpy("predict model data.csv").rows[1:] == [[name] for name in trees["kind"]]


def test_redunet_needs_no_scikit_learn(save, trees):
    save(trees)
    program = "import sys; sys.modules['sklearn'] = None; from djlpy.cli import main; main()"
    line = "fit data.csv --label kind --out model".split()
    subprocess.run([sys.executable, "-c", program, *line], check=True, capture_output=True)
    assert Path("model").exists()


def test_linear_is_least_squares(djlpy, fit, trees):
    design = np.column_stack([np.ones(60), trees["girth"], np.equal(trees["soil"], "clay")])
    expected = design @ np.linalg.lstsq(design, trees["height"])[0]
    result = fit(trees, "--model linear --label height --ignore kind --report report.html")
    assert score(result, "linear") > score(result, "baseline: the mean")
    header, *rows = djlpy("predict model data.csv").rows
    assert header == ["height"]
    np.testing.assert_allclose(np.array(rows, float)[:, 0], expected, rtol=1e-9)
    djlpy("predict model data.csv --probabilities", error="no probabilities")


def test_the_score_is_of_rows_that_were_not_trained_on(fit):
    rng = np.random.default_rng(0)
    noise = {f"x{at}": rng.normal(size=80).round(3) for at in range(100)}
    assert score(fit(noise | {"kind": ["a", "b"] * 40}), "softmax") < 0.8


def test_group_exposes_repeated_measurements(fit):
    rng = np.random.default_rng(0)
    mice = np.arange(200) // 5
    table = {f"x{at}": rng.normal(size=40)[mice] + rng.normal(size=200) / 99 for at in range(60)}
    table |= {"mouse": mice, "kind": mice % 2}
    assert score(fit(table, "--ignore mouse"), "softmax") > 0.95
    result = fit(table, "--group mouse --force")
    assert score(result, "softmax") <= 0.8
    assert "10 of 40 whole groups" in result.stdout


def test_groups_that_hide_a_class_are_pointed_out(fit, trees):
    result = fit(
        trees | {"site": ["north", "south"] * 30, "kind": list("abac") * 15}, "--group site"
    )
    assert re.search("no training row of '[ab]'.*\n.*no held-out row of '[ab]'", result.stdout)


def test_copied_rows_do_not_flatter_the_score(fit):
    rng = np.random.default_rng(0)
    noise = {f"x{at}": rng.normal(size=60).round(3).tolist() * 3 for at in range(80)}
    result = fit(noise | {"kind": ["a", "b"] * 90})
    assert score(result, "softmax") < 0.8
    assert "kept in the same split as it: 120 rows" in result.stdout


def test_rows_that_repeat_by_chance_are_counted(fit, trees):
    result = fit({name: values[:3] * 20 for name, values in trees.items()})
    assert "Held-out rows with the same inputs as a training row: 15." in result.stdout


def test_the_seed_fixes_the_model(fit, trees):
    files = []
    for seed in (1, 1, 2):
        fit(trees, f"--model mlp --seed {seed} --force")
        files.append(Path("model").read_bytes())
    assert files[0] == files[1] != files[2]


def test_scores_agree_with_scikit_learn():
    truth, answers = np.random.default_rng(0).integers(3, size=(2, 50))
    _, accuracy, _, balanced = Evaluation(list("abc"), truth, {"m": answers}).scores()[1]
    _, explained, *_ = Evaluation(None, truth, {"m": answers}).scores()[1]
    expected = metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.r2_score
    assert [accuracy, balanced, explained] == [f"{each(truth, answers):.3f}" for each in expected]
    _, cells = Evaluation(list("abc"), truth, {"m": answers}).confusion()
    table = np.array(cells)[1:, 1:].astype(int)
    np.testing.assert_array_equal(table, metrics.confusion_matrix(truth, answers))


def test_many_classes_list_their_commonest_confusions():
    names = [f"c{at}" for at in range(40)]
    evaluation = Evaluation(names, np.array([1, 2, 2, 3]), {"m": np.array([5, 7, 7, 3])})
    assert evaluation.confusion()[1][1:] == [["c2", "c7", "2"], ["c1", "c5", "1"]]


def test_text_stays_text_in_the_report(fit, trees):
    names = ["<script>alert(1)</script>", r"$\oops{$ & co", "_猫"]
    trees["kind"] = names * 20
    trees["<img src=x>"] = trees.pop("soil")
    fit(trees, "--report report.html")
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    page.handle_data = texts.append
    page.feed(Path("report.html").read_text("utf-8"))
    assert set(names) <= set(texts)
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert all(fields["src"].startswith("data:") for _, fields in tags if "src" in fields)


@pytest.mark.parametrize(
    ("file", "options", "least"),
    [
        ("iris.data", "--label last", 0.88),
        ("Data_Cortex_Nuclear.csv", "--label class --ignore Genotype,Treatment,Behavior", 0.95),
        ("winequality-red.csv", "--label Quality", 0.55),
        ("mnist_5k.csv.gz", "--label 785 --model softmax", 0.87),
    ],
)
def test_public_tables(djlpy, shared_data, file, options, least):
    result = djlpy(f"fit '{shared_data / 'data' / file}' {options} --out model")
    assert score(result, "(?:redunet|softmax)") >= least
