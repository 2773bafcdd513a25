import numpy as np
import pytest

from peddet.deploy.tracing import either, repeat, settled

EXPRESSIONS = [
    "2 - x / 3 + np.arange(5) * -x",
    "np.sqrt(abs(x)) + np.exp(x) + np.floor(3 * x) + np.rint(3 * x)",
    "(x > 0) & ~(x >= 1) | (x < -1) ^ (x <= -0.5)",
    "2 * (x > 0) + (x > 1)",
    "(x > 0) * 0.5",
    "(10 * abs(x)).astype(np.int32) // 3 + 0.5",
    "x[1:, ::2, -1]",
    "x[-2, None, :-1, 3, None]",
    "x[:, None][0]",
    "x[x[:, 0, 0] > 0]",
    "x[x[:, 0, 0] > 100].sum(axis=1)",
    "x[np.array([2, 0])]",
    "x.clip(-0.5, 0.5) + x.clip(min=0) + x.clip(0, np.arange(5))",
    "x.sum(axis=-1, keepdims=True) + x.mean(axis=(0, 1)) + x.min() + x.max(axis=0)",
    "(x > 1).any(axis=2)",
    "x.transpose(2, 0, 1).reshape(5, -1).T @ np.eye(5)[:2].T",
    "np.where(x > 0, x, 7) + np.maximum(x, 0) - np.minimum(0.5, x)",
    "np.hstack([x, x[:, :1]])",
    "np.stack([x, -x], axis=1)",
    "np.pad(x, ((0, 0), (2, 1), (0, 3)), mode='reflect')",
    "np.pad(x, 1, mode='edge') + np.pad(x, 1)",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_traced_expression_gives_what_numpy_gives(expression, through, rng):
    function, array = eval(f"lambda x: {expression}"), rng.normal(size=(3, 4, 5)).astype(np.float32)
    given, expected = through(function, array), function(array)
    assert (given.shape, given.dtype.kind) == (expected.shape, expected.dtype.kind)
    np.testing.assert_allclose(given, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("expression", ["x if x.sum() > 0 else -x", "np.sin(x)", "np.median(x)", "np.asarray(x)"])
def test_what_cannot_be_traced_is_an_error_and_never_a_constant(expression, through):
    with pytest.raises(TypeError):
        through(eval(f"lambda x: {expression}"), np.ones(3))


@pytest.mark.parametrize(("portable", "reached"), [(False, 10), (True, 3)])
def test_a_value_settles_unless_the_graph_is_portable(portable, reached, through):
    def count_to_ten(start):
        return settled(lambda value: np.minimum(value + 1, 10), start, usual_steps=3, at_most=100)

    assert through(count_to_ten, np.zeros(1), portable) == reached


def test_branches_within_a_loop_count_the_steps_of_collatz(graphed):
    def step(number, steps):
        number = either(number // 2 * 2 == number, lambda: number // 2, lambda: 3 * number + 1)
        return number > 1, number, steps + 1

    count = graphed(lambda start: repeat(step, start, 0, at_most=100, begin=start > 1)[1], np.array(1))
    assert [count(np.array(start)) for start in (1, 6, 27)] == [0, 8, 100]  # 27 needs 111
