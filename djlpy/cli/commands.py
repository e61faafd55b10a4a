"""The commands. Each imports its work when it runs, so that `--help` and `info` start quickly."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from djlpy.cli import options
from djlpy.cli.learners import LEARNERS, Placement, Settings
from djlpy.cli.program import Program
from djlpy.errors import InvalidArgumentError, OverwriteError
from djlpy.extras import require
from djlpy.formats import atomic_write, check_writable


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="djlpy", prog_name="djlpy")
def main() -> None:
    """Fit a model to a labelled table, and apply it to new rows."""


@main.command()
def info() -> None:
    """List the backends, their versions and devices, and why any is unavailable."""
    from djlpy.cli.info import describe_installation

    click.echo(describe_installation())


@main.command()
@click.argument("data")
@click.option("--label", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--out", required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "--model",
    type=click.Choice(list(LEARNERS), case_sensitive=False),
    default="redunet",
    show_default=True,
    help="linear predicts amounts; the others, classes.",
)
@options.columns("--ignore", "Columns to drop.")
@options.columns("--keep", "Columns to use though they look like ids.")
@options.columns("--text", "Columns to take as categories, exactly as spelt.")
@click.option("--group", metavar="COLUMN", help="Keep rows that share its value in one split.")
@click.option("--report", metavar="FILE", help="Write an HTML page with the plots.")
@click.option("--holdout", default=0.25, show_default=True, help="The share of rows to score on.")
@click.option("--layers", type=click.IntRange(0, 10_000), help="ReduNet's depth.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@options.running
@options.reading
def fit(
    data: str,
    out: str,
    model: str,
    report: str | None,
    holdout: float,
    layers: int | None,
    seed: int,
    force: bool,
    **rest: Any,
) -> None:
    """Fit a model to the table DATA, score it on held-out rows, and save it.

    DATA is CSV, TSV, space-separated text, xlsx or Parquet. A COLUMN is a name in any letter
    case, a position from 1, first or last. COLUMNS are separated by commas.
    """
    if not 0 < holdout < 1:
        raise click.BadParameter(
            f"expected a share between 0 and 1, not {holdout}.", param_hint="--holdout"
        )
    if layers is not None and model != "redunet":
        raise InvalidArgumentError(f"--layers is for --model redunet, not {model}.")
    _check_outputs([out] if report is None else [out, report], [data], force)
    settings = Settings(_placement(rest), seed, layers)
    if report is not None:
        require("matplotlib", "plot")

    from djlpy.cli.dataset import Roles, load_dataset
    from djlpy.cli.fit import fit_on_all, print_trial, try_out
    from djlpy.data.tables import ReadOptions

    roles = Roles(*(rest.pop(name) for name in ("label", "group", "ignore", "text", "keep")))
    dataset = load_dataset(data, ReadOptions(**rest), roles, is_regression=model == "linear")
    click.echo("\n".join([*dataset.account, *(f"Warning: {text}" for text in dataset.warnings)]))
    trial = try_out(dataset, model, settings, holdout)
    print_trial(trial)
    fit_on_all(dataset, model, settings, trial).save(out, overwrite=force)
    click.echo(f"Saved {out}, fitted on all {len(dataset.labels):,} rows.")
    if report is not None:
        from djlpy.cli.report import render_report

        _write([render_report(dataset, trial).encode(errors="replace")], report, force)
        click.echo(f"Saved {report}.")


@main.command()
@options.applying
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@options.running
@options.reading
def predict(probabilities: bool, **rest: Any) -> None:
    """Write MODEL's prediction for each row of the table DATA, as CSV."""
    from djlpy.cli.apply import predictions

    _apply(lambda model: predictions(model, probabilities), **rest)


@main.command()
@options.applying
@options.running
@options.reading
def transform(**rest: Any) -> None:
    """Write MODEL's features for each row of the table DATA, as CSV."""
    from djlpy.cli.apply import features

    _apply(features, **rest)


def _apply(
    results: Any,
    model: str,
    data: str,
    out: str | None,
    copy: Sequence[str],
    force: bool,
    **rest: Any,
) -> None:
    from djlpy.cli.apply import csv_blocks
    from djlpy.cli.table_model import TableModel
    from djlpy.data.tables import ReadOptions

    out = None if out == "-" else out
    _check_outputs([] if out is None else [out], [model, data], force)
    loaded = TableModel.load(model, _placement(rest))
    _write(csv_blocks(loaded, results(loaded), data, ReadOptions(**rest), copy), out, force)


def _placement(options: dict[str, Any]) -> Placement:
    """Take the backend and device out of `options`, and fail now if they cannot be had."""
    placement = Placement(options.pop("backend"), options.pop("device"))
    placement.new_manager().close()
    return placement


def _check_outputs(outputs: list[str], inputs: list[str], force: bool) -> None:
    taken = [os.path.realpath(path) for path in inputs]
    for path in outputs:
        if os.path.realpath(path) in taken:
            raise InvalidArgumentError(f"{path} is named twice: each output needs its own file.")
        taken.append(os.path.realpath(path))
        try:
            check_writable(path, overwrite=force)
        except OverwriteError as error:
            raise OverwriteError(f"{error} Pass --force to replace it.") from error


def _write(blocks: Iterable[bytes], path: str | None, force: bool) -> None:
    if path is None:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
    else:
        with atomic_write(path, overwrite=force) as file:
            file.writelines(blocks)
