"""ReduNet for tables, behind both the estimators and the command. It needs no scikit-learn."""

from djlpy.tabular.fitting import Fitting
from djlpy.tabular.pipeline import Pipeline
from djlpy.tabular.settings import CLASSIFYING, Depth, Given

__all__ = ["CLASSIFYING", "Depth", "Fitting", "Given", "Pipeline"]
