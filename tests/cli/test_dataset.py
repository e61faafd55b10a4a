"""What `fit` uses, drops and warns of."""

import numpy as np
import openpyxl
import pytest

from djlpy.cli.dataset import Roles, load_dataset
from djlpy.cli.split import held_out_rows
from djlpy.data.tables import ReadOptions
from djlpy.errors import DataError, LimitError

RNG = np.random.default_rng(1)


@pytest.fixture
def load(save):
    def load(columns, label="kind", is_regression=False, missing=(), **roles):
        save(columns)
        roles = {"group": None, "ignore": (), "text": (), "keep": ()} | roles
        options = ReadOptions(missing=missing)
        return load_dataset("data.csv", options, Roles(label, **roles), is_regression)

    return load


def used(dataset):
    return [item.name for item in dataset.schema.inputs]


def account(dataset):
    return "\n".join(dataset.account)


def test_a_plain_table(load, trees):
    dataset = load(trees)
    is_clay = np.equal(trees["soil"], "clay")
    expected = np.column_stack([trees["height"], trees["girth"], is_clay, ~is_clay])
    np.testing.assert_array_equal(dataset.matrix, expected)
    assert [dataset.schema.classes[at] for at in dataset.labels] == trees["kind"]
    assert dataset.warnings == []


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("", range(60), "identifiers"),
        ("n", range(1, 61), "identifiers"),
        ("", np.arange(60) * 7 % 61, "identifiers"),
        ("__index_level_0__", np.arange(60) * 7 % 61, "identifiers"),
        ("sample", range(1001, 1061), "identifiers"),
        ("TreeID", RNG.permutation(60) * 7, "identifiers"),
        ("plot_id", np.arange(60) // 3, "identifiers"),
        ("Sample no", RNG.permutation(60) + 900, "identifiers"),
        ("tag", [f"T-{at}" for at in range(60)], "identifiers"),
        ("seen", [f"{at % 5 + 1}/2/2024" for at in range(60)], "dates"),
        ("start_date", RNG.integers(45_000, 46_000, 60), "dates"),
        ("notes", [""] * 60, "empty"),
        ("year", [2024] * 60, "the same in every row"),
    ],
)
def test_columns_that_are_dropped_with_a_reason(load, trees, name, values, reason):
    dataset = load({name: values} | trees)
    assert used(dataset) == ["height", "girth", "soil"]
    assert f"Dropped 1 column ({reason}" in account(dataset)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", RNG.permutation(60) * 7),
        ("acid", RNG.permutation(60)),
        ("mass index", RNG.normal(size=60)),
        ("type_id", RNG.integers(3, size=60)),
        ("doors", RNG.choice(["2", "3", "4", "5more"], 60)),
        ("flag", RNG.choice(["", "1"], 60)),
    ],
)
def test_columns_that_only_resemble_those(load, trees, name, values):
    assert used(load({name: values} | trees))[0] == name


def test_a_regression_keeps_a_named_column_that_counts(load, trees):
    assert used(load({"day": range(60), "id": range(60)} | trees, "height", True))[:2] == [
        "day",
        "girth",
    ]


def test_the_user_overrules(load, trees):
    columns = {"id": range(60), "zone": np.arange(60) % 2} | trees
    dataset = load(columns, keep=["ID"], text=["zone"], ignore=["girth, soil"])
    assert [(item.name, item.categories) for item in dataset.schema.inputs] == [
        ("id", None),
        ("zone", ["0", "1"]),
        ("height", None),
    ]


def test_a_stray_word_does_not_retype_a_column(load, trees):
    trees["girth"][4] = "about 90"
    with pytest.raises(DataError, match="line 6, column 'girth': 'about 90' is not a number"):
        load(trees)
    dataset = load(trees, missing=("about 90",))
    assert np.argwhere(np.isnan(dataset.matrix)).tolist() == [[4, 1]]
    assert "Missing numbers" in account(dataset)


def test_rows_without_a_label_are_listed(load, trees):
    trees["kind"][0] = trees["kind"][7] = ""
    dataset = load(trees)
    assert dataset.matrix[:, 0].tolist() == trees["height"][1:7] + trees["height"][8:]
    assert "Dropped 2 rows without a label, at 2, 9." in account(dataset)


def test_spellings_of_a_class_are_merged_aloud(load, trees):
    labels = ["Birch", "birch ", "birch", "larch", "larch", "LARCH."] * 10
    dataset = load(trees | {"kind": labels})
    assert dataset.schema.classes == ["birch", "larch"]
    assert "'Birch' as 'birch'" in account(dataset)
    assert len(load(trees | {"kind": labels}, text=["kind"]).schema.classes) == 4


def test_a_thousand_is_not_merged_with_one(load, trees):
    assert len(load(trees | {"kind": ["1", "100", "1,000"] * 20}).schema.classes) == 3


def test_numeric_classes_are_in_numeric_order(load, trees):
    dataset = load(trees | {"kind": ["10", "-1", "2", "2.0", "2", "NA"] * 10})
    assert (dataset.schema.classes, len(dataset.labels)) == (["-1", "2", "10"], 50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "height"}, "To predict an amount, use --model linear"),
        ({"is_regression": True}, "--model linear predicts numbers, but 'kind' is text"),
        ({"ignore": ["height,girth,soil"]}, "No column is left"),
        ({"ignore": ["colour"]}, "no column 'colour'"),
    ],
)
def test_mistakes(load, trees, options, message):
    with pytest.raises(DataError, match=message):
        load(trees, **options)


def test_too_few_or_too_many_classes(load, trees):
    with pytest.raises(DataError, match="only 'ash'; expected at least two"):
        load(trees | {"kind": ["ash"] * 60})
    with pytest.raises(LimitError, match="1,001 classes; the limit is 1,000"):
        load({"x": RNG.random(3003), "kind": np.arange(3003) % 1001})


@pytest.mark.parametrize(
    "values", [["x", "y", "z"] * 20, [7, 1, 4] * 20, np.arange(60) % 3 + RNG.random(60)]
)
def test_a_column_that_gives_the_label_away(load, trees, values):
    (warning,) = load(trees | {"code": values}).warnings
    assert warning.startswith("'code' gives the label 'kind' away")


def test_columns_that_give_it_away_together(load, trees):
    parts = {"is ash": ["yes", "no", "no"] * 20, "is elm": ["no", "yes", "no"] * 20}
    assert "'is ash', 'is elm' together give the label" in load(trees | parts).warnings[0]
    assert "'is ash' gives part of the label" in load(trees | parts, ignore=["is elm"]).warnings[0]


def test_an_amount_in_another_unit_gives_it_away(load, trees):
    feet = np.divide(trees["height"], 0.3048).round(3)
    assert "'feet' gives" in load(trees | {"feet": feet}, "height", True).warnings[0]


def test_mice(shared_data):
    path = str(shared_data / "data" / "Data_Cortex_Nuclear.csv")
    dataset = load_dataset(path, ReadOptions(), Roles("CLASS", None, (), (), ()), False)
    assert "MouseID" not in used(dataset)
    (warning,) = dataset.warnings
    assert "'Genotype', 'Treatment', 'Behavior' together give the label 'class' away" in warning


def test_each_class_gives_its_share_and_keeps_a_row():
    classes = np.repeat([0, 1, 2, 3], [100, 20, 2, 1])
    is_held = held_out_rows(np.arange(123), classes, 0.25, seed=0)
    assert np.bincount(classes[is_held], minlength=4).tolist() == [25, 5, 1, 0]


@pytest.mark.parametrize("classes", [np.arange(120) // 60, np.arange(120) % 7])
def test_groups_are_never_split(classes):
    groups = np.arange(120) // 15
    is_held = held_out_rows(groups, classes, 0.25, seed=0)
    assert is_held.sum() == 30
    assert not set(groups[is_held]) & set(groups[~is_held])


def test_one_group_cannot_be_split():
    with pytest.raises(DataError, match="Nothing can be held out"):
        held_out_rows(np.zeros(6, int), np.arange(6) % 2, 0.25, seed=0)


def test_short_names_that_differ_only_in_case_are_pointed_out(fit, trees):
    assert "apart" not in fit(trees).stdout
    trees["kind"][1] = "Elm"
    assert "In 'kind', kept 'elm', 'Elm' apart" in fit(trees, "--force").stdout
    assert "apart" not in fit(trees, "--force --text kind").stdout


def test_a_refusal_says_which_sheet_was_read(djlpy):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "Survey", "Exported today"
    book.create_sheet("Data").append(["height", "kind"])
    book.save("book.xlsx")
    djlpy("fit book.xlsx --label last --out model", error="--sheet chooses another")
