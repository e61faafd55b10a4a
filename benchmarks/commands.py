"""Whole commands, start-up included, beside the pandas and scikit-learn script they replace."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from table_cases import AWKWARD, SMALLEST, Table

TABLES = {
    "small": Table(SMALLEST, 4),
    "large": Table(10_000),
    "tenfold": Table(100_000, grown_from="large"),
    **AWKWARD,
}
PEERS = {
    "redunet": "svm.SVC()",
    "softmax": "linear_model.LogisticRegression()",
    "mlp": "neural_network.MLPClassifier()",
    "linear": "linear_model.LinearRegression()",
}
SLOW_PEERS = {("redunet", "tenfold"), ("mlp", "tenfold")}
"""These take minutes, so djlpy is timed alone."""
# Score on a quarter, refit on everything and save; then predict, or give the scaled columns.
FIT = """
import joblib, pandas
from sklearn import {module}, model_selection, pipeline, preprocessing
table = pandas.read_csv("table.csv")
labels, table = table[{label!r}], table.drop(columns=[{label!r}, "kind"])
model = pipeline.make_pipeline(preprocessing.StandardScaler(), {model})
x, held_x, y, held_y = model_selection.train_test_split(table, labels, random_state=0)
print(model.fit(x, y).score(held_x, held_y))
joblib.dump(model.fit(table, labels), "peer")
"""
APPLY = """
import sys, joblib, pandas
model = joblib.load("peer")
table = pandas.read_csv("table.csv")[model.feature_names_in_]
pandas.DataFrame({call}(table)).to_csv(sys.stdout, index=False)
"""


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    hidden = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return partial(subprocess.run, command, cwd=folder, check=True, **hidden)


def contests(model, case):
    """Each command's arguments, and its peer's script if it has one."""
    label, unused = ("x0", "--ignore kind") if model == "linear" else ("kind", "")
    fit = f"fit table.csv --label {label} {unused} --model {model} --out ours --force"
    script = FIT.format(module=PEERS[model].partition(".")[0], label=label, model=PEERS[model])
    yield "fit", fit, script
    yield "predict", "predict ours table.csv", APPLY.format(call="model.predict")
    if case == "large":
        script = APPLY.format(call="model[0].transform") if model == "softmax" else None
        yield "transform", "transform ours table.csv", script


def commands_of(plan, model, case, folder):
    # Start-up is most of a command's time on Torch, so one table shows it.
    backends = plan.chosen_backends()
    backends = backends if plan.backends or (case == "large" and not plan.quick) else backends[:1]
    for command, arguments, script in contests(model, case):
        if command == "fit" or plan.wants(f"{command} {model}", case):
            djlpy = "-m", "djlpy.cli", *arguments.split(), "--device", plan.device
            ours = {name: python(folder, *djlpy, "--backend", name) for name in backends}
            has_peer = script and (model, case) not in SLOW_PEERS
            yield from plan.compare(
                ours, python(folder, "-c", script) if has_peer else None, rounds=1,
                name=f"{command} {model}", case=case, peer=PEERS[model].partition(".")[2][:-2],
                target=1.0, grown_from=TABLES[case].grown_from,
            )  # fmt: skip


def commands(plan):
    for case in ["large"] if plan.quick else TABLES:
        names = {m: [f"{command} {m}" for command, *_ in contests(m, case)] for m in PEERS}
        models = [model for model in PEERS if any(plan.wants(n, case) for n in names[model])]
        if models:
            with tempfile.TemporaryDirectory() as folder:
                TABLES[case].frame(plan.quick).to_csv(Path(folder, "table.csv"), index=False)
                for model in models:
                    yield from commands_of(plan, model, case, folder)
