import numpy as np
import pytest

from djlpy import NDManager, nn, training
from djlpy.data import ArrayDataset
from djlpy.errors import FormatError, MissingFileError, OverwriteError, TrainingError


class Interrupt(training.Listener):
    def __init__(self, epochs):
        self.epochs = epochs

    def on_batches(self, trainer, done, loss):
        if trainer.history.epochs == self.epochs:
            raise KeyboardInterrupt


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


@pytest.fixture
def stateful(new_trainer):
    """Makes a trainer with every kind of state."""
    schedule = training.FactorTracker(0.1, 0.97)
    return lambda **options: new_trainer(
        training.Adam(schedule), nn.BatchNorm(), nn.Dropout(), **options
    )


def test_a_resumed_run_equals_an_uninterrupted_one(stateful, dataset, path, manager):
    whole = stateful()
    whole.fit(dataset, 5, dataset)
    with pytest.raises(KeyboardInterrupt):
        stateful().fit(dataset, 5, dataset, checkpoint=path, resume=True, listeners=[Interrupt(2)])
    resumed = stateful()
    manager.seed(99)
    resumed.fit(dataset, 5, dataset, checkpoint=path, resume=True)
    assert resumed.history == whole.history
    np.testing.assert_equal(resumed.block.state(), whole.block.state())


def test_a_run_goes_on_on_another_backend(new_trainer, dataset, path):
    whole = new_trainer(training.Adam(0.1), nn.BatchNorm())
    whole.fit(dataset, 2)
    whole.save(path)
    whole.fit(dataset, 2)
    with NDManager.new_base_manager("numpy", "cpu") as other:
        moved = new_trainer(training.Adam(0.1), nn.BatchNorm(), manager=other)
        moved.load(path)
        np.testing.assert_allclose(moved.fit(dataset, 2)["loss"], whole.history["loss"], rtol=1e-9)


def test_early_stopping_is_resumed_too(stateful, dataset, blobs, path):
    def run(*listeners, **options):
        trainer, wrong = stateful(), ArrayDataset(blobs[0], (blobs[1] + 1) % 3)
        trainer.fit(
            dataset, 20, wrong, listeners=[*listeners, training.EarlyStopping(4)], **options
        )
        return dict(trainer.history), trainer.block.state()

    expected = run()
    assert 3 < len(expected[0]["loss"]) < 20
    with pytest.raises(KeyboardInterrupt):
        run(Interrupt(3), checkpoint=path)
    for _ in "to the stop", "after it":
        np.testing.assert_equal(run(checkpoint=path, resume=True), expected)


def test_another_runs_checkpoint_is_not_overwritten(new_trainer, dataset, path):
    trainer = new_trainer()
    for _ in range(2):
        trainer.fit(dataset, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(OverwriteError, match="resume=True"):
        new_trainer().fit(dataset, checkpoint=path)
    assert path.read_bytes() == before


def test_a_run_that_diverges_keeps_its_last_good_checkpoint(new_trainer, dataset, blobs, path):
    trainer = new_trainer()
    trainer.fit(dataset, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(TrainingError):
        trainer.fit(ArrayDataset(blobs[0] * np.nan, blobs[1]), checkpoint=path)
    assert path.read_bytes() == before
    trainer.load(path)
    assert trainer.fit(dataset)["loss"][-1] < 1


def test_an_unwritable_path_fails_before_training(new_trainer, dataset, path):
    trainer = new_trainer()
    with pytest.raises(MissingFileError):
        trainer.fit(dataset, checkpoint=path / "inside")
    assert trainer.optimizer.updates == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("cut", r"optimizer/2\.bias/variance"),
        ("model", r"'2\.weight' has shape"),
        ("optimizer", "Sgd; expected Adam"),
        ("metadata", "damaged metadata"),
        ("kind", "expected a checkpoint"),
    ],
)
def test_a_file_that_does_not_fit_changes_nothing(new_trainer, dataset, path, fault, message):
    other = new_trainer(training.Sgd(0.1) if fault == "optimizer" else training.Adam())
    if fault == "model":
        other.block = nn.Sequential(nn.Linear(5), nn.Tanh(), nn.Linear(4))
    other.fit(dataset)
    (other.block if fault == "kind" else other).save(path)
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-3])
    if fault == "metadata":
        path.write_bytes(path.read_bytes().replace(b"PCG64", b"PCG32"))
    trainer = new_trainer(training.Adam())
    trainer.fit(dataset, 2)

    def everything():
        return trainer.block.state(), trainer.optimizer.state(), trainer.history.epochs

    before = everything()
    with pytest.raises(FormatError, match=message):
        trainer.load(path)
    np.testing.assert_equal(everything(), before)


def test_fit_may_replace_what_its_own_trainer_saved(new_trainer, dataset, path):
    trainer, other = new_trainer(), new_trainer()
    trainer.fit(dataset)
    trainer.save(path)
    trainer.fit(dataset, checkpoint=path)
    other.load(path)
    assert other.history.epochs == 2


def test_a_block_loads_its_parameters_from_a_checkpoint(stateful, dataset, path, manager):
    trainer = stateful()
    trainer.fit(dataset, 1, checkpoint=path, listeners=[training.EarlyStopping(monitor="loss")])
    np.testing.assert_equal(stateful().block.load(path, manager).state(), trainer.block.state())
    with pytest.raises(FormatError, match="no value for the parameter 'weight'"):
        nn.Linear(5).load(path, manager)
