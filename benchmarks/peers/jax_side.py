"""The workloads in JAX, each as one jitted function."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

import harness
from harness import ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON, ADAM_RATE, Case, Inputs

# The count of steps, then each parameter with its two moments.
AdamState = tuple[Array, list[tuple[Array, Array, Array]]]


def use_threads(count: int) -> None:
    """XLA has no setting for this. It sizes its pool by the cores that the process may use."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])
    jax.config.update("jax_platforms", "cpu")
    # Handing each call to another thread would only add to its time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def add_transposed(inputs: Inputs) -> Case:
    a, b = (jnp.array(array) for array in inputs)
    y = jnp.zeros_like(a)
    # Donating the previous result is how JAX writes into existing memory.
    add = jax.jit(lambda _, a, b: a + b.T, donate_argnums=0, keep_unused=True)

    def call() -> Array:
        nonlocal y
        y = add(y, a, b).block_until_ready()
        return y

    return Case(call, lambda: [np.array(call())])


def mlp(x: Array, p: Sequence[Array]) -> Array:
    return jax.nn.relu(x @ p[0] + p[1]) @ p[2] + p[3]


def cnn(x: Array, p: Sequence[Array]) -> Array:
    for filters, bias in (p[0:2], p[2:4]):
        x = lax.conv_general_dilated(
            x, filters, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        n, height, width, channels = x.shape
        x = jax.nn.relu(x + bias).reshape(n, height // 2, 2, width // 2, 2, channels).max((2, 4))
    return x.reshape(len(x), -1) @ p[4] + p[5]


def adam(state: AdamState, gradients: Sequence[Array]) -> AdamState:
    steps = state[0] + 1
    spread = jnp.sqrt(1 - ADAM_BETA2**steps)
    rate = ADAM_RATE * spread / (1 - ADAM_BETA1**steps)

    def updated(p: Array, m: Array, v: Array, g: Array) -> tuple[Array, Array, Array]:
        m = ADAM_BETA1 * m + (1 - ADAM_BETA1) * g
        v = ADAM_BETA2 * v + (1 - ADAM_BETA2) * g * g
        return p - rate * m / (jnp.sqrt(v) + ADAM_EPSILON * spread), m, v

    return steps, [updated(*own, g) for own, g in zip(state[1], gradients, strict=True)]


def training_step(logits: Callable[[Array, Sequence[Array]], Array], inputs: Inputs) -> Case:
    def cross_entropy(p: Sequence[Array], x: Array, labels: Array) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(logits(x, p)), labels[:, None], 1).mean()

    def learn(state: AdamState, x: Array, labels: Array) -> tuple[AdamState, Array]:
        loss, gradients = jax.value_and_grad(cross_entropy)([own[0] for own in state[1]], x, labels)
        return adam(state, gradients), loss

    compiled = jax.jit(learn, donate_argnums=0)
    x, labels = jnp.array(inputs[0]), jnp.array(inputs[1].astype(np.int32))
    state = (
        jnp.zeros((), jnp.float32),
        [(jnp.array(p), jnp.zeros_like(p), jnp.zeros_like(p)) for p in inputs[2:]],
    )

    def step() -> float:
        nonlocal state
        state, loss = compiled(state, x, labels)
        return float(loss)

    return harness.training_case(step)


def operand_rows(reduces: NDArray[np.bool_]) -> NDArray[np.int32]:
    """The two rows of the stack that each step of each example reads; a spare row for a shift."""
    steps, batch = reduces.shape
    rows = np.full((steps, 2, batch), steps * batch, np.int32)
    for example in range(batch):
        stack: list[int] = []
        for t in range(steps):
            if reduces[t, example]:
                rows[t, :, example] = stack[-2:]
                del stack[-2:]
            stack.append(t * batch + example)
    return rows


def stack_sum(c: Array, xs: Array, reduces: Array, operands: Array) -> Array:
    steps, batch, width = xs.shape

    def step(stack: Array, now: tuple[Array, Array, Array, Array]) -> tuple[Array, None]:
        x, reduce, (left, right), own = now
        top = jnp.where(reduce[:, None], c * (stack[left] + stack[right]), c * x)
        return stack.at[own].set(top, unique_indices=True, indices_are_sorted=True), None

    own_rows = jnp.arange(steps * batch).reshape(steps, batch)
    stack, _ = lax.scan(
        step, jnp.zeros((steps * batch + 1, width)), (xs, reduces, operands, own_rows)
    )
    return stack[:-1].sum()


def thin_stack(inputs: Inputs) -> Case:
    transitions, xs, c = inputs
    reduces = transitions == 1
    arguments = [jnp.array(array) for array in (c, xs, reduces, operand_rows(reduces))]
    value_and_gradient = jax.jit(jax.value_and_grad(stack_sum))

    def call() -> list[Array]:
        return list(jax.block_until_ready(value_and_gradient(*arguments)))

    return Case(call, call)


if __name__ == "__main__":
    harness.serve(
        harness.Side(
            "JAX",
            f"{jax.__version__}, jit, pinned to as many cores as threads; its times leave out "
            "finding the rows that the thin stack reads, and its slowest rows are repeated less",
            use_threads,
            {
                "add_transposed": add_transposed,
                "mlp_step": partial(training_step, mlp),
                "cnn_step": partial(training_step, cnn),
                "thin_stack_99": thin_stack,
                "thin_stack_999": thin_stack,
            },
        )
    )
