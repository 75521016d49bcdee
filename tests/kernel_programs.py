"""Random programs on arrays, each of which is one region and so becomes one kernel."""

import random

import numpy as np

HEAD = "def f(v, w, m, n):"


def aliasing_program(seed, length=7):
    """Views, writes, swaps, branches and loops over a few arrays, in any order."""
    pick = random.Random(seed).choice

    def vector():
        return pick(["a", "b", "c", "a[::-1]", "b[:]", "m[k]", "m[:, k]", "m.T[1]", "m[-1, ::-1]"])

    def part():
        return vector() + pick(["[1:]", "[:-1]", "[:0:-1]", "[[0, 2, 2, 5, 1]]"])

    def scalar():
        return pick(["s", f"{vector()}[k]", f"{vector()}[-2]", f"np.mean({vector()})"])

    def formula(leaf):
        return pick([leaf(), f"np.sin({leaf()} + {scalar()})", f"np.cos({leaf()}) * {leaf()}"])

    def lines(count, depth):
        for _ in range(count):
            kind = pick(range(9 if depth < 2 else 7))
            if kind >= 7:
                yield f"if {scalar()} > 0.1:" if kind == 7 else "for k in range(n):"
                yield from ("    " + line for line in lines(3, depth + 1))
                continue
            sign = pick(["=", "+=", "-="])
            yield [
                f"{pick('abc')} = np.sin({formula(vector)})",
                f"{vector()}[:] {sign} {formula(vector)}",
                f"{part()} {sign} {formula(part)}",
                f"{vector()}[k] {sign} {formula(scalar)}",
                f"s = np.sin({formula(scalar)})",
                pick(["a, b = b.copy(), a.copy()", "c += a", "m += m.T", "m *= np.cos(b)"]),
                pick([f"c = np.tanh(m @ {vector()})", f"m = np.sin(np.outer(a, {vector()}) + m)"]),
            ][kind]

    body = ["a, b, c, m, s, k = v * w, v + w, w.copy(), m.copy(), v[0], 0", *lines(length, 0)]
    body.append("return s + np.sum(np.sin(a + 2 * b + 3 * c + m))")
    return "\n    ".join([HEAD, *body]) + "\n"


def aliasing_arguments(seed, other_lengths=False):
    rng = np.random.default_rng(seed)
    return rng.normal(size=6), rng.normal(size=6), rng.normal(size=(6, 6)), 2 + other_lengths


# A shape is a word in these letters, and each variable is named for its shape.
AXES = "pqr"
VARIABLES = {"": "s", "p": "p_", "q": "q_", "pq": "pq", "qr": "qr", "pp": "pp"}
FIRST = {
    "p_": "v.copy()",
    "q_": "np.cos(w[0])",
    "pq": "w.copy()",
    "qr": "m * v[0]",
    "pp": "np.sin(v[:, None] - 2 * v)",
    "s": "m[0, 0]",
}
UNARY = [
    "np.sin({})", "np.cos({})", "np.tanh({})", "np.arctan({})", "-{}", "0.5 * {}",
    "np.cos({}) ** 3", "np.exp(np.sin({}))", "np.log(1.5 + np.sin({}))", "np.sqrt(1 + {} ** 2)",
    "1 / (2 + np.cos({}))", "(2 + np.sin({})) ** -1.5", "np.maximum({}, 0.123)",
    "np.logaddexp(0.5, {})", "np.abs(2 + np.exp(1j * {}))", "((0.3j + {}) / (2 + 1j)).imag",
    "np.hypot({}, 0.7)",
]  # fmt: skip
BINARY = [
    "{} + {}", "{} - {}", "np.sin({}) * {}", "{} / (2 + np.sin({}))",
    "np.arctan2({}, 2 + np.sin({}))", "np.where({0} > 0.123, {0}, {1})",
]  # fmt: skip


class ArrayProgram:
    """Broadcasts, reductions, products and rearrangements, in loops that carry and save them."""

    def __init__(self, seed):
        self.random, self.used = random.Random(seed), set()
        self.pick = self.random.choice

    def variable(self, shape):
        self.used.add(VARIABLES[shape])
        return VARIABLES[shape]

    def leaf(self, shape):
        if shape in VARIABLES and self.random.random() < 0.8:
            return self.variable(shape)
        if shape[::-1] in VARIABLES:
            return self.variable(shape[::-1]) + ".T" * (len(shape) == 2)
        if shape == "r":
            return f"{self.variable('qr')}[{self.pick(['0', '-1', 'k'])}]"
        return f"({self.leaf(shape[:-1])}[..., None] * np.cos({self.leaf(shape[-1])}))"

    def value(self, shape, depth):
        if depth <= 0:
            return self.leaf(shape)
        kinds = [self.arithmetic, self.reduction, self.product, self.rearrangement]
        return f"({self.pick(kinds[: 3 + bool(shape)])(shape, depth - 1)})"

    def arithmetic(self, shape, depth):
        if self.pick([True, False]):
            return self.pick(UNARY).format(self.value(shape, depth))
        other = self.pick([shape, shape[1:], shape[:-1]])
        end = "[..., None]" if other and not shape.endswith(other) else ""
        return self.pick(BINARY).format(
            self.value(shape, depth), self.value(other, depth - 1) + end
        )

    def reduction(self, shape, depth):
        if len(shape) > 2:
            return self.arithmetic(shape, depth)
        at, axis = self.pick(range(len(shape) + 1)), self.pick(AXES)
        x = self.value(shape[:at] + axis + shape[at:], depth)
        return self.pick([
            "np.mean({0}, axis={1})", "0.3 * np.sum({0}, {1})", "np.max({0}, axis={1})",
            "np.min({0}, axis={1}, keepdims=True).sum({1})", "np.var({0}, axis={1}, ddof=1)",
            "0.1 * np.linalg.norm(2 + np.sin({0}), axis={1})", "np.take({0}, k, axis={1})",
            "np.prod(np.cos(0.3 * {0}), axis={1})",
        ]).format(x, at)  # fmt: skip

    def product(self, shape, depth):
        at, axis = self.pick(range(len(shape) + 1)), self.pick(AXES)
        left, right = shape[:at] + axis, axis + shape[at:]
        if max(len(left), len(right)) > 3:
            return self.arithmetic(shape, depth)
        a, b = self.value(left, depth), self.value(right, depth - 1)
        one, other = "abc"[:at], "def"[: len(shape) - at]
        spread = f"{a}[(...,{' None,' * len(other)})]"
        forms = [
            f"np.tensordot({a}, {b}, 1)",
            f"np.einsum('{one}z,z{other}->{one}{other}', {a}, {b})",
            f"np.sum({spread} * {b}, axis={at})",
            *[f"{a} @ {b}"] * 3 * (len(right) <= 2),
        ]
        return f"np.sin(0.3 * {self.pick(forms)})"

    def rearrangement(self, shape, depth):
        x, at = self.value(shape, depth), self.pick(range(len(shape)))
        skip, n = ":, " * at, shape[at]
        widths = [(1, 2) if axis == at else (0, 0) for axis in range(len(shape))]
        forms = [
            f"np.flip({x}, {at})",
            f"np.roll({x}, {self.pick(['1', '-2', 'k'])}, {at})",
            f"0.3 * np.cumsum({x}, axis={at})",
            f"np.pad({x}, {widths})[{skip}2:-1]",
            f"np.repeat({x}, 2, axis={at})[{skip}1 : 1 + {n}]",
            f"np.tile({x}, 2)[..., 1 : 1 + {shape[-1]}]",
            f"np.concatenate([{x}[{skip}1:], {self.leaf(shape)}[{skip}:1]], axis={at})",
            f"{x}[{skip}np.arange({n}) * 2 % {n} - 1]",
            f"{x}.reshape(-1)[::-1].reshape({', '.join(shape)})",
            f"np.stack([{x}, {self.leaf(shape)}], {at}).mean({at})",
            f"np.stack([{self.leaf(shape)}, {x}])[k].ravel().reshape({', '.join(shape)})",
            f"np.moveaxis({self.value(shape[1:] + shape[0], depth)}, -1, 0)",
            f"{x} * np.linspace(0.5, 1, {shape[-1]})",
            *[f"np.tril({x}, k)", f"np.triu({x})"] * (len(shape) > 1),
        ]
        return self.pick(forms)

    def write(self):
        shape = self.pick([*VARIABLES][1:])
        name, sign = self.variable(shape), self.pick(["=", "+=", "-="])
        x, at = self.value(shape, 1), self.pick(range(len(shape)))
        skip, rest = ":, " * at, shape[:at] + shape[at + 1 :]
        return self.pick([
            f"{name}[...] {sign} {x}",
            f"{name}[{skip}1:] {sign} {x}[{skip}:-1]",
            f"{name}[{skip}:-1] {sign} 0.3 * ({name}[{skip}1:] - {x}[{skip}:-1])",
            f"{name}[{skip}k] {sign} {self.value(rest, 1)}",
            f"{name}[{skip}k:] {sign} np.sin({name}[{skip}: {shape[at]} - k])",
            f"{name}[{x} > 0.123] {sign} {self.leaf('')}",
        ])  # fmt: skip

    def lines(self, count, depth):
        for _ in range(count):
            kind, shape = self.pick(range(9 if depth < 2 else 6)), self.pick([*VARIABLES])
            name = self.variable(shape)
            if kind >= 6:
                yield f"if {self.leaf('')} > 0.123:" if kind == 6 else "for k in range(n):"
                yield from ("    " + line for line in self.lines(self.pick([1, 2]), depth + 1))
            elif kind >= 4:
                yield self.write()
            elif kind == 3 and shape:
                energy = f"lambda x: np.sum(np.sin(x * {self.leaf(shape[1:])}))"
                yield self.pick([
                    f"{name} = {name} - 0.1 * ad.grad({energy})({name})",
                    f"{name} = ad.checkpoint(lambda x: x * np.cos(x + 1))({name})",
                    f"{name}, old = np.sin({name} + 0.5 * old_{name}), {name}; old_{name} = old",
                    f"kept_{name}.append(np.cos({name})); {name} = {name} * kept_{name}[-2]",
                ])  # fmt: skip
            else:
                yield f"{name} = {name + ' + ' if kind else '1.0 * '}{self.value(shape, 2)}"


def array_program(seed, length=3):
    program = ArrayProgram(seed)
    lines = list(program.lines(length, 0))
    names = [name for name in FIRST if any(name in line for line in lines) and name in program.used]
    body = ["(p, q), r, k = w.shape, m.shape[1], 0", *(f"{name} = {FIRST[name]}" for name in names)]
    for name in names:
        body += [f"old_{name} = 0.5 * {name}"] * any(f"old_{name}" in line for line in lines)
        body += [f"kept_{name} = [0.5 * {name}, 0.7 * {name}]"] * any(
            f"kept_{name}" in x for x in lines
        )
    total = " + ".join(f"np.sum(np.sin({name}))" for name in names)
    return "\n    ".join([HEAD, *body, *lines, f"return {total}"]) + "\n"


def array_arguments(seed, other_lengths=False):
    """Lengths that are unrolled, that are not, that are equal, and that fill blocks of products."""
    rng = np.random.default_rng([seed, other_lengths])
    p, q, r = rng.choice([2, 3, 3, 4, 5, 7, 9, 18], 3)
    return rng.normal(size=p), rng.normal(size=(p, q)), rng.normal(size=(q, r)), 2
