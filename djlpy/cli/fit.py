"""`djlpy fit`: score a model on held-out rows, then fit it on all of them."""

from dataclasses import dataclass

import click
import numpy as np

from djlpy.cli.dataset import Dataset, counted
from djlpy.cli.evaluation import Evaluation, aligned
from djlpy.cli.leaks import count_repeats
from djlpy.cli.learners import Learner, Settings, learner_class
from djlpy.cli.learners.base import Array
from djlpy.cli.split import held_out_rows
from djlpy.cli.table_model import TableModel
from djlpy.data.tables.table import some_names

# Past this, a second model is too long a wait for a comparison that `--layers 0` also gives.
_MOST_ROWS_TO_COMPARE = 2000


@dataclass
class Trial:
    """A model fitted without the held-out `rows`, and how it did on them."""

    learner: Learner
    rows: Array
    evaluation: Evaluation
    account: list[str]


def try_out(data: Dataset, model: str, settings: Settings, share: float) -> Trial:
    """Fit on part of `data`, and score the model and its baselines on the rest."""
    is_regression = data.schema.classes is None
    groups = np.arange(len(data.labels)) if data.groups is None else data.groups
    strata = np.zeros_like(groups) if is_regression else data.labels
    is_held = held_out_rows(groups, strata, share, settings.seed)
    rows, labels, held = data.matrix[~is_held], data.labels[~is_held], data.matrix[is_held]
    kept_groups = None if data.groups is None else groups[~is_held]
    click.echo(f"Fitting {model} on {counted(len(rows), 'row')} to score it...", err=True)
    learner = learner_class(model).fit(rows, labels, kept_groups, settings)
    rivals = learner.rivals(settings) if len(data.labels) <= _MOST_ROWS_TO_COMPARE else {}
    predictions = {name: each.predict(held) for name, each in {model: learner, **rivals}.items()}
    if is_regression:
        predictions["baseline: the mean"] = np.full(len(held), labels.mean())
    else:
        commonest = np.bincount(labels).argmax()
        predictions["baseline: the commonest class"] = np.full(len(held), commonest)
    evaluation = Evaluation(data.schema.classes, data.labels[is_held], predictions)
    return Trial(learner, held, evaluation, _describe_split(data, is_held, rows, held))


def _describe_split(data: Dataset, is_held: Array, rows: Array, held: Array) -> list[str]:
    account = [f"Held out {len(held):,} of {len(is_held):,} rows"]
    if data.groups is not None:
        count = len(np.unique(data.groups[is_held]))
        account[0] += f", which are {count:,} of {data.groups.max() + 1:,} whole groups"
    account[0] += "."
    if data.schema.classes is not None and data.groups is not None:
        for side, labels in ("training", data.labels[~is_held]), ("held-out", data.labels[is_held]):
            if absent := np.delete(data.schema.classes, labels).tolist():
                account.append(f"Warning: the groups leave no {side} row of {some_names(absent)}.")
    if repeats := count_repeats(rows, held):
        account.append(f"Held-out rows with the same inputs as a training row: {repeats:,}.")
    return account


def print_trial(trial: Trial) -> None:
    """Print the split, the scores and the confusion table."""
    click.echo("\n".join([*trial.account, "", aligned(trial.evaluation.scores()), ""]))
    if confusion := trial.evaluation.confusion():
        click.echo(f"{confusion[0]}\n{aligned(confusion[1])}\n")


def fit_on_all(data: Dataset, model: str, settings: Settings, trial: Trial) -> TableModel:
    """Fit the model that is saved."""
    click.echo(f"Fitting {model} on all {counted(len(data.labels), 'row')}...", err=True)
    learner = trial.learner.refit(data.matrix, data.labels, data.groups, settings)
    return TableModel(model, data.schema, learner)
