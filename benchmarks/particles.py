"""Noisy gradient descent beside a jitted JAX loop, in float64 on one core.

python -m benchmarks.particles [--python PYTHON_WITH_JAX] [--scaling]

JAX is no dependency of the package. Its loops run in a process of their own, in turn with ours.
"""

import argparse
import os
import subprocess
import sys
from time import perf_counter

import numpy as np

COUNT, STEPS, STEP, TEMPERATURE, DECAY = 10_000, 100, 0.05, 0.01, 0.01
# The formula, its variables, its inputs and the data's rows. The first is the yardstick.
NEURONS = [
    ("tanh(a) * tanh(b * x1)", "ab", 1, 64),
    ("a * sigmoid(b * x1 + c)", "abc", 1, 64),
    ("a * softplus(b * x1 + c * x2 + d)", "abcd", 2, 100),
    ("a * sin(b * x1 + c)", "abc", 1, 64),
    ("a * exp(-(x1 - b)**2 * exp(c))", "abc", 1, 64),
    ("a * gelu(b * x1 + c * x2)", "abc", 2, 64),
    ("a * relu(b * x1 + c * x2 + d * x3 + f * x4 + g * x5)", "abcdfg", 5, 200),
]


def data(inputs, rows):
    x = np.random.default_rng(0).uniform(-2, 2, (rows, inputs))
    return x, 0.4 * np.tanh(x.sum(axis=1))


def time_ours(text, variables, inputs, rows):
    """The whole of `simulate`, with its start, its checks and its estimates."""
    import fp_solver as fp

    x, y = data(inputs, rows)
    case = fp.Case(
        variables=list(variables),
        temperature=TEMPERATURE,
        weight_decay=DECAY,
        network=fp.Network(text, {f"x{k + 1}": column for k, column in enumerate(x.T)}, y),
        initial=fp.Gaussian([0.3] * len(variables), 0.5),
        end_time=STEPS * STEP,
        times=[STEPS * STEP],
        particles=fp.ParticleOptions(count=COUNT, step=STEP, replicas=1),
    )
    return min(fp.simulate(case, estimates=False).seconds for _ in range(3))


def time_jax(text, variables, inputs, rows):
    """The quicker of two layouts, without the time to compile."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    x, y = data(inputs, rows)
    names = vars(jnp) | vars(jax.nn) | {"gelu": lambda z: jax.nn.gelu(z, approximate=False)}
    times = []
    for along, across in (((slice(None), None), None), (None, (slice(None), None))):

        def risk(theta, along=along, across=across):
            symbols = {name: column[along] for name, column in zip(variables, theta, strict=True)}
            symbols |= {f"x{k + 1}": jnp.asarray(column)[across] for k, column in enumerate(x.T)}
            predictions = eval(text, names | symbols).mean(axis=0 if across is None else 1)
            return COUNT * jnp.mean((predictions - y) ** 2) / 2 + DECAY * (theta**2).sum()

        def step(theta, key, risk=risk):
            noise = np.sqrt(2 * STEP * TEMPERATURE) * jax.random.normal(key, theta.shape)
            return theta - STEP * jax.grad(risk)(theta) + noise, None

        keys = jax.random.split(jax.random.key(0), STEPS)
        run = jax.jit(lambda theta, step=step, keys=keys: jax.lax.scan(step, theta, keys)[0])
        start = 0.3 + 0.5 * jax.random.normal(keys[0], (len(variables), COUNT))
        run(start).block_until_ready()
        for _ in range(3):
            began = perf_counter()
            run(start).block_until_ready()
            times.append(perf_counter() - began)
    return min(times)


def scaling():
    import resource

    import fp_solver as fp

    def run(variables, count, steps, **fields):
        case = fp.Case(
            variables=list(variables),
            temperature=0.1,
            weight_decay=0.1,
            initial=fp.Gaussian([0.3] * len(variables), 0.5),
            times=[steps * STEP],
            particles=fp.ParticleOptions(count=count, step=STEP, replicas=1),
            **fields,
        )
        return fp.simulate(case, estimates="network" in fields).seconds

    x, y = data(1, 1000)
    seconds = run("ab", 10**6, 10, network=fp.Network("tanh(a) * tanh(b * x)", x, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"A million particles, 1,000 rows, 10 steps: {seconds:.0f} s and {peak:.0f} MB.")
    print("| kernel | microseconds a particle-step, at N = 1e4, 1e5 and 1e6 |")
    for variables in ("x", "xy", "xyz"):
        squares = " + ".join(f"{name}**2" for name in variables)
        for kernel in (f"({squares}) / 2", f"-exp(-({squares}))"):
            run(variables, 10**6, 8, interaction=kernel)  # so that nothing is left to compile
            sizes = ((10**4, 50), (10**5, 20), (10**6, 8))
            costs = (run(variables, n, k, interaction=kernel) / (n * k) * 1e6 for n, k in sizes)
            print(f"| `{kernel}` | {' | '.join(f'{cost:.2f}' for cost in costs)} |", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--scaling", action="store_true", help="time and memory, without JAX")
    parser.add_argument("--jax", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    if options.jax is not None:
        print(time_jax(*NEURONS[options.jax]))
        return
    if options.scaling:
        scaling()
        return
    print("| neuron | rows | JAX | fp-solver | ratio |  (million particle-steps a second)")
    for index, neuron in enumerate(NEURONS):
        command = [options.python, "-m", "benchmarks.particles", "--jax", str(index)]
        theirs, ours = float(subprocess.check_output(command)), time_ours(*neuron)
        rates = (f"{COUNT * STEPS / seconds / 1e6:.2f}" for seconds in (theirs, ours))
        print(
            f"| `{neuron[0]}` | {neuron[3]} | {' | '.join(rates)} | {theirs / ours:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
