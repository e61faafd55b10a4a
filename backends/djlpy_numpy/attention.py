"""Attention over long sequences on the CPU, a block of queries at a time.

A block's scores stay in cache, and the gradient computes them again, so none is ever stored. They
have a row for each key: NumPy reduces down columns much faster than along rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.spec import Spec

_MANY = 1 << 23
"""Scores in all. With fewer, the portable definition is faster, since it keeps them."""
_SCORES, _FEWEST_QUERIES = 1 << 17, 128
"""In a block."""


def _blocks(query: Any, key: Any, offset: Any = None) -> Iterator[tuple[Any, Any, Any]]:
    """For each block: an index of its head, one of its queries, and its offset if there is one."""
    size = max(_SCORES // key.shape[2], _FEWEST_QUERIES)
    scores = (*query.shape[:2], key.shape[2], query.shape[2])
    offset = None if offset is None else np.broadcast_to(offset.mT.copy(), scores)
    for head in np.ndindex(query.shape[:2]):
        for start in range(0, query.shape[2], size):
            some = slice(start, start + size)
            yield head, (*head, some), None if offset is None else offset[*head, :, some]


def _scores(keys: Any, queries: Any, offset: Any) -> Any:
    scores = keys @ queries.T.copy()
    return scores if offset is None else np.add(scores, offset, scores)


def _with_column(x: Any, column: Any) -> Any:
    """One more column, through which a product adds or sums at no cost."""
    out = np.empty((*x.shape[:-1], x.shape[-1] + 1), x.dtype)
    out[..., :-1], out[..., -1] = x, column
    return out


def _attend(query: Any, key: Any, value: Any, offset: Any = None) -> tuple[Any, Any]:
    """The result, and the logarithm of what divides each query's weights."""
    query, value = query * query.shape[-1] ** -0.5, _with_column(value, 1)
    sums = np.empty((*query.shape[:3], value.shape[3]), query.dtype)
    peaks = np.empty(query.shape[:3], query.dtype)
    for head, block, added in _blocks(query, key, offset):
        scores = _scores(key[head], query[block], added)
        scores -= scores.max(0, out=peaks[block])
        np.matmul(np.exp(scores, scores).T, value[head], sums[block])
    return sums[..., :-1] / sums[..., -1:], peaks + np.log(sums[..., -1])


def _gradients(g: Any, out: Any, logs: Any, *operands: Any) -> tuple[Any, ...]:
    query, key, value, *offset = operands
    of_query, of_key, of_value = (np.zeros(x.shape, x.dtype) for x in (query, key, value))
    scale = query.shape[-1] ** -0.5
    query, key = _with_column(query * scale, -logs), _with_column(key, 1)
    g, value = _with_column(g, -np.vecdot(g, out)), _with_column(value, 1)
    for head, block, added in _blocks(query, key, *offset):
        weights = _scores(key[head], query[block], added)
        of_value[head] += np.exp(weights, weights) @ g[block][:, :-1]
        weights *= _scores(value[head], g[block], None)
        of_key[head] += weights @ query[block][:, :-1]
        np.matmul(weights.T, key[head][:, :-1], of_query[block])
    return np.multiply(of_query, scale, of_query), of_key, of_value


def _if_long(kernel: Kernel, query: Spec, key: Spec) -> Kernel | None:
    """The gradient reads what its forward kernel saved, so one condition chooses both."""
    a_head = query.shape[2] * key.shape[2]
    is_long = a_head >= _SCORES // 2 and a_head * query.shape[0] * query.shape[1] >= _MANY
    return kernel if is_long else None


KERNELS: Kernels = {
    "attend": Specialized(lambda *specs: _if_long(_attend, *specs[:2])),
    "attend_gradients": Specialized(lambda *specs: _if_long(_gradients, *specs[3:5])),
}
