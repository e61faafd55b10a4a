"""What an estimator's parameters may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

from djlpy.errors import InvalidArgumentError

_DTYPES = ("float32", "float64")
_Rule = tuple[str, Callable[[Any], bool]]
_POSITIVE: _Rule = "a positive number", lambda v: isinstance(v, Real) and 0 < float(v) < math.inf
_RULES: dict[str, _Rule] = {
    "n_layers": ("an integer from 0", lambda v: isinstance(v, Integral) and int(v) >= 0),
    "n_components": ("an integer from 1", lambda v: isinstance(v, Integral) and int(v) >= 1),
    "dtype": ("'float32' or 'float64'", lambda v: isinstance(v, str) and v in _DTYPES),
    **dict.fromkeys(["bandwidth", "eps", "eta", "lmbda"], _POSITIVE),
}
_MAY_BE_AUTO = ("n_components", "bandwidth", "eps")


def check_params(params: Mapping[str, Any]) -> None:
    """Refuse an estimator's bad numbers. Its other parameters are checked where they are used."""
    for name, (expected, is_valid) in _RULES.items():
        value, may_be_auto = params[name], name in _MAY_BE_AUTO
        if not (is_valid(value) or (may_be_auto and str(value) == "auto")):
            choices = "'auto' or " * may_be_auto + expected
            raise InvalidArgumentError(
                f"Expected the {name!r} parameter to be {choices}, received {value!r}."
            )
