"""Random programs that mix control flow, views, writes, closures and containers.

A program is `f(x, w, a, c, n)`: a vector, a matrix and a float to differentiate, then a vector and
an int that are not. Each form below is a template whose holes are filled from the names in scope:

    <s> <v> <m>   a scalar, vector or matrix expression (vectors have 4 elements, matrices 4 by 4)
    <z> <r>       anything that broadcasts to a vector, and a vector of any length but zero
    <S> <V> <M>   the same, bounded, so that no loop can blow up
    <@v> <@m>     an array that can be written to: a name, a view, an item or an attribute
    <=v>          something that can be assigned a vector, and likewise for other kinds
    <$v>          a name in scope
    <+v>          a new name, in scope after this line; <^> repeats the name that was last chosen
    <i> <t> <k>   an index, a test and a constant
    <block>       statements; <loop> and <body> are those of a loop and of a function
"""

import ast
import copy
import itertools
import random
import re

PRELUDE = """\
import collections
import contextlib
import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

TABLE = np.array([0.3, -0.7, 1.1, 0.5])
WEIGHTS = np.cos(np.arange(16.0)).reshape(4, 4)
REPEATS = np.array([2, 0, 2, 1])


@dataclass
class Box:
    s: float
    v: np.ndarray

    @property
    def scaled(self):
        return self.s * self.v

    def push(self, value):
        self.v[1] = np.sin(self.s * value)
        self.s = np.cos(value + self.v[0])


class Ledger:
    def __init__(self):
        self.items, self.totals = [], {}

    def clear(self):
        self.s, self.count, self.last, self.items[:] = 0.2, 0, None, [0.3]
        self.totals.update(s=0.4)
        return self

    def summary(self):
        last = 0.1 if self.last is None else score(self.last)
        return self.s * self.totals["s"] + self.count + last + np.sum(np.sin(self.items))


LEDGER = Ledger()


@contextlib.contextmanager
def counted(box):
    box.s = np.sin(box.s + 0.1)
    try:
        yield box.v
    finally:
        box.s = np.cos(box.s)


def positive(s):
    if s > 0.123:
        return s


def score(v):
    return np.sum(np.sin(v) * TABLE)


def relax(target, source):
    target[0] = np.sin(source[0] * source[1])
    target[1:3] = np.cos(source[:2] + target[3])
    return target


def first_above(v, limit):
    for at in range(4):
        if v[at] > limit:
            return v[at] * limit
    return v[0] + limit


def descend(v, depth):
    return v if depth <= 0 else np.sin(descend(v[::-1], depth - 1)) * v


def fail_after_write(v, s, fails):
    v[2] = np.sin(v[2] * s)
    if fails:
        raise ValueError(s)
    v[0] = np.cos(s)


def running(v):
    total = 0.0
    for item in v:
        total = np.sin(total + item)
        yield total


def sweeps(v, limit):
    for at in range(3):
        v[at] = np.sin(v[at] * v[at + 1])
        yield v
        if v[at] > limit:
            return
    yield from (v[::-1], np.cos(v))
"""

# fmt: off
EXPRESSIONS = {
    "s": [
        "(<s> * <s>)", "(<s> + <s>)", "(<s> - <k>)", "-<s>", "<s> ** 2", "np.sin(<s>)",
        "math.cos(<s>)", "(<s> / (2.0 + <S>))", "np.exp(<S>)", "<v>[<i>]", "<m>[<i>, <i>]",
        "<m>[<i>][<i>]", "np.sum(<v>)", "<m>.mean()", "(<v> @ <v>)", "score(<v>)", "sum(<$l>)",
        "(<s> if <t> else <s>)", "first_above(<v>, <k> + 0.01)", "<$f>(<s>)", "<k>", "<$i>",
        "sum(e * <s> for e in <v>)", "max(<s>, 0.123)", "len(<$l>)", "<v>[1:3].sum()",
        "np.mean(<$z>)", "np.sum(<$r>)", "<$r>[-1]", "np.mean(<r>)",
    ],
    "v": [
        "(<v> * <v>)", "(<v> + <v>)", "(<v> - <s>)", "(<s> * <v>)", "(-<v>)", "(<v> ** 2)",
        "np.tanh(<v>)", "(<m> @ <v>)", "(<v> @ <m>)", "<m>.sum(axis=0)", "np.mean(<m>, axis=1)",
        "<v>.copy()", "<v>[REPEATS]", "<v>[[3, 3, 0, 1]]", "np.zeros(4)", "np.full(4, 1.0 * <s>)",
        "np.array([<s>, <s>, <k>, <s>])", "np.concatenate([<v>[1:], <v>[:1]])", "(TABLE * 1.0)",
        "np.where(<v> > 0.123, <v>, <s>)", "(<v> if <t> else <v>)", "descend(<v>, n)", "<$g>(<v>)",
        "np.array([e * <s> for e in <v>])", "<$o>.scaled", "(<v> * <v>[:1])", "np.asarray(<v>)",
        "np.stack(<$L>).sum(axis=0)", "(<v> / (2.0 + <V>))", "np.zeros_like(<v>)", "<@v>", "<@v>",
        "(<v> * <$z>)", "(<$z> - <v>)",
    ],
    "m": [
        "(<m> * <m>)", "(<m> + <v>)", "(<m> * <s>)", "(<v>[:, None] * <v>)", "(<m> @ <m>)",
        "(<m> - <v>[:, None])", "<m>.T", "<m>.copy()", "np.zeros((4, 4))", "np.diag(<v>)",
        "np.stack([<v>, <v>, <v>, <v>])", "(<m> - <m>.mean(axis=1, keepdims=True))", "<@m>",
    ],
    "z": ["<$z>", "<$z>", "<$z>", "<S>", "<V>", "<V>[:1]", "<V>[<i>, None]", "np.array(<S>)"],
    "r": [
        "<$r>", "<$r>[::2]", "<$r>[::-1]", "<@v>[<i>:]", "<@v>[:<$i> + 1]", "np.array(<$l>)",
        "np.sin(<r> * <s>)", "<V>[TABLE > <k>]", "np.concatenate([<r>[:3], <V>[1:]])",
        "np.full(<$i> + 1, 1.0 * <S>)", "np.sin(<r>[:, None] * <r>).sum(axis=0)",
    ],
    "S": ["np.sin(<s>)", "np.tanh(<s>)", "math.cos(<s>)", "(0.5 * <$s>)", "<@v>[<i>]", "<k>"],
    "V": ["np.sin(<v>)", "np.tanh(<v>)", "np.cos(<v>)", "(0.5 * <@v>)", "<@v>"],
    "M": ["np.sin(<m>)", "np.tanh(<m>)", "(0.5 * <@m>)", "<@m>"],
    "@v": [
        "<$v>", "<$v>", "<$v>", "<$v>", "<$v>[::-1]", "<$v>[:]", "<@m>[<i>]", "<@m>[:, <i>]",
        "<$d>['v']", "<$o>.v", "<$L>[-1]", "<$L>[0]",
    ],
    "@m": ["<$m>", "<$m>", "<$m>", "<$m>.T", "<$m>[::-1]"],
    "=s": ["<$s>", "<$s>", "<$s>", "<$d>['s']", "<$o>.s", "<$l>[0]", "<$l>[-1]"],
    "=v": ["<$v>", "<$v>", "<$v>", "<$d>['v']", "<$o>.v", "<$L>[0]"],
    "i": ["0", "1", "2", "3", "-1", "n", "<$i>", "<$i>", "<$i> - 1"],
    "t": [
        "n > 1", "n == 1", "<$i> % 2 == 0", "<$i> == 1", "<$i> > 0", "TABLE[<i>] > 0",
        "<s> > 0.123", "<s> < 0.456", "(<t> and <t>)", "(<t> or <t>)", "(not <t>)", "len(<$l>) > 2",
    ],
    "k": ["0.3", "-0.8", "1.0", "0.0", "0.7"],
}
LEAVES = {
    "s": ["<=s>", "<=s>", "<@v>[<i>]"], "v": ["<@v>"], "m": ["<@m>"], "t": ["n > 1", "<$i> > 0"],
    "r": ["<$r>", "<@v>[<i>:]"],
}

STATEMENTS = {
    "assignments": [
        "<+s> = <S>", "<+v> = <V>", "<+m> = <M>", "<=s> = <S>", "<=v> = <V>", "<$m> = <M>",
        "<=s> += <S>", "<=s> *= <S>", "<$s> = np.sin(<^> * <s>)", "<$v> = np.tanh(<^> * <v>)",
    ],
    "aliases": [
        "<+v> = <@v>", "<+m> = <@m>", "<=v> = <@v>", "<+v> = <@v> if <t> else <@v>", "<swap>",
        "<swap>", "<=s>, <=s> = <S>, <$s>", "<+v> = <@m>.reshape(-1)[2:6]", "<=v> = <+v> = <V>",
        "<@v>.reshape(2, 2)[1, 0] = <S>",
    ],
    "writes": [
        "<@v>[<i>] = <S>", "<@v>[<i>] += <S>", "<@v>[<i>] *= <S>", "<@m>[<i>, <i>] = <S>",
        "<@m>[<i>][<i>] -= <S>", "<@v>[:] = <V>", "<@v>[1:] = <V>[:-1]", "<@v>[:-1] += <V>[1:]",
        "<@v>[::2] = <S>", "<@v>[:<i>] *= <S>", "<@m>[<i>] = <V>", "<@m>[:, <i>] *= <V>",
        "<@m>[1:3] = <V>", "<@m>[...] = <M>", "<=v> += <V>", "<=v> *= <V>", "<=v> -= <S>",
        "<$m> *= <V>", "<$m> += <M>", "<$v>[<i>] = np.sin(<^>[<i>] * <^>[<i>])",
        "<$v>[0], <^>[<i>] = <^>[<i>], <^>[0]", "<=v> /= 2.0 + np.sin(<v>)",
    ],
    "scattered writes": [
        "<@v>[<v> > 0.123] = <S>", "<@v>[TABLE > 0] *= <S>", "<@v>[REPEATS] = <V>",
        "<@v>[REPEATS] += <V>", "<@v>[[0, 3]] = <V>[1:3]", "<@m>[REPEATS, REPEATS] = <V>",
        "<@m>[WEIGHTS > 0] = <S>", "np.add.at(<@v>, REPEATS, <V>)", "<@v>.fill(<S>)",
        "np.multiply(<V>, <V>, out=<@v>)", "np.sin(<v>, out=<@v>)", "<@m>[[1, 1]] = <V>",
    ],
    "shapes": [
        "<+z> = <z>", "<+r> = <r>", "<$z> = <z>", "<$z> = np.sin(<^> * <z>)", "<$z> = <^> + <z>",
        "<$z> *= <S>", "<@v>[:] = <z>", "<@v>[:] += <z>", "<$r> = <r>", "<$r> = <r>",
        "<$r> *= <S>", "<$r>[-1] = <S>", "<$r>[1:] = np.sin(<^>[:-1])", "for <+s> in <r>:\n<loop>",
        "<+s> = 0\nfor _ in range(n):\n    <^> += <S>",
        "<+z> = 0.0\nfor _ in range(n):\n    <^> += <V>",
        "if n > 1:\n    late = <V>\n<=s> = <S>\nif n > 2:\n    <=v> *= late",
    ],
    "branches": ["if <t>:\n<block>", "if <t>:\n<block>\nelse:\n<block>", "<exit>"],
    "loops": [
        "for <+i> in range(3):\n<loop>", "for <+i> in range(n):\n<loop>",
        "for <+i> in range(<$i>):\n<loop>", "for <+i> in range(3, 0, -2):\n<loop>",
        "for <+i> in range(1, n + 1):\n<loop>\nelse:\n<block>", "for <+s> in <V>:\n<loop>",
        "for <+v> in <@m>:\n<loop>", "for <+i>, <+s> in enumerate(<@v>):\n<loop>",
        "for <+s>, <+s> in zip(<@v>, reversed(<V>)):\n<loop>", "for <+v> in (<@v>, <@v>):\n<loop>",
        "<+v> = np.zeros(4)\nfor <+i> in range(3):\n    <^>[<i>] = <S>\n<loop>",
        "<+m> = np.ones((4, 4))\nfor <+i> in range(1, 4):\n    <^>[<i>] = <V>",
        "<+s> = <S>\nfor <+i> in range(n):\n    <^> -= <S>\n<loop>",
        "<+i> = 0\nwhile <^> < n:\n    <^> += 1\n<loop>",
        "<+i> = 0\nwhile <^> < 3 and <t>:\n    <^> += 1\n<loop>\nelse:\n<block>",
        "<+i> = 0\nwhile True:\n    <^> += 1\n    if <^> >= n:\n        break\n<loop>",
    ],
    "iterators": [
        "<+R> = [(<S>, <V>)]", "<+Q> = [[<S>, <S>]]",
        "for <+s> in running(<@v>):\n<loop>", "for <+v> in sweeps(<@v>, 0.123):\n<loop>",
        "for <+i>, <+s> in zip(range(n), running(<V>)):\n<loop>\nelse:\n<block>",
        "for <+i>, <+s> in enumerate(np.sin(e * <s>) for e in <@v> if e > 0.123):\n<loop>",
        "for <+i>, <+s> in itertools.product(range(n), <@v>[:2]):\n<loop>",
        "for <+s>, <+s> in itertools.combinations(<@v>[1:], 2):\n<loop>",
        "for <+i>, <+i> in np.ndindex(2, n):\n<loop>", "<+l> = list(map(np.sin, <v>))",
        "<=v> = np.sin(sum(sweeps(<@v>, 0.456)))",
        "<$R>.append((<S>, <V>))", "<$Q>.append([<S>, <$Q>[-1][0]])", "<$Q>.append(<^>[0])",
        "for <+s>, <+v> in <$R>[:3]:\n<loop>", "<+s>, <+v> = <$R>[-1]", "<$Q>[0][1] = <S>",
        "<+Q> = [[e, <S>] for e in <V>]", "<+m> = np.array([[e * <S> for e in <V>] for _ in <V>])",
    ],
    "calls": [
        "relax(<@v>, <v>)", "<+v> = relax(<V>, <@v>)", "<+g> = lambda p: p * <V>",
        "<+f> = lambda p, q=<S>: np.sin(p * q * <s>)", "<function>", "<function>", "<function>",
    ],
    "containers": [
        "<+l> = [<S>, <S>]", "<+L> = [<V>]", "<+d> = {'s': <S>, 'v': <V>}", "<+o> = Box(<S>, <V>)",
        "<$l>.append(<S>)", "<$l>.append(<S>)", "<$L>.append(<V>)", "<$L>.append(<V>)",
        "<$l> = [<S>] + <^>[:2]", "<+l> = <$l>", "<+o> = <$o>", "<+d> = dict(<$d>)",
        "<$o>.push(<s>)", "<+l> = [np.sin(e * <s>) for e in <$l>]", "<$l> += [<S>]",
        "for <+v> in <$L>[:3]:\n<loop>", "if len(<$l>) > 1:\n    <+s> = <^>.pop()",
        "<$d>.update(s=<S>)", "<$l>.reverse()",
    ],
    "guesses": [
        "try:\n<block>\n    <=s> = math.sqrt(<S> + 0.456)\n<block>\nexcept ValueError:\n<block>",
        "try:\n<block>\n    1 // (<$i> - 1)\nexcept ZeroDivisionError:\n<block>\nelse:\n<block>",
        "try:\n    for e in range(n):\n        <=s> += <@v>[2 * e]\nexcept IndexError:\n<block>",
        "try:\n    assert <t>, 'no'\n<block>\nexcept AssertionError:\n<block>\nfinally:\n<final>",
        "if <t>:\n    unsure = <S>\ntry:\n    <=s> = 1.0 * unsure\nexcept NameError:\n<block>",
        "with counted(Box(<S>, <V>)) as <+v>:\n<block>", "with counted(<$o>):\n<block>",
        "with np.errstate(all='ignore'):\n    <=v> = np.where(TABLE > 0, np.log(TABLE), 0.5) * <V>",
        "match <$i> % 3:\n    case 0:\n        <=s> = <S>\n    case 1 if <t>:\n        <=v> = <V>",
        "match (<S>, <$i>):\n    case (e, 1 | 2):\n        <=s> = e\n    case _:\n        pass",
        "<+N> = None", "<+N> = <S> if <t> else None", "<+N> = positive(<S>)", "<$N> = <S>",
        "<$N> = None", "<=s> = <S> if <$N> is None else np.sin(<$N> or 0.7)",
        "if <$N> is not None:\n    <=s> = 0.5 * <^>\n<block>", "<+P> = None", "<$P> = <@v>",
        "if <$P> is not None:\n    <^>[<i>] = <S>", "if <$P> is None:\n    <^> = <V>",
        "try:\n    <=s> = 0.5 * <$N>\nexcept TypeError:\n<block>",
        "<+T> = 'up' if <t> else 'down'", "if <$T> == 'up':\n    <^> = 'flat'\n<block>",
        "<+D> = collections.deque([<S>, <S>], maxlen=3)", "<$D>.append(<S>)", "<=s> = <$D>[0]",
        "<=s> = np.sum(np.array([<V> for _ in range(<$i>)]) * 0.1)",
        "<=s> = np.concatenate([np.array([1 for _ in range(<$i>)]), [2]]).dtype.itemsize * <S> / 8",
    ],
    "outside": [
        "<$E>.s = <S>", "<$E>.s += <S>", "<$E>.count += 1", "<$E>.items.append(<S>)",
        "<$E>.items.append(np.sin(<^>.items[-1] * <s>))", "<=s> = len(<$E>.items) * <S> / 9",
        "<$E>.totals['s'] *= <S>", "<=s> = <$E>.totals['s']", "<=s> = np.sin(<$E>.s)",
        "<$E>.last = <@v>", "<$E>.last = None", "if <$E>.last is not None:\n    <^>.last[0] = <S>",
        "<+E> = LEDGER", "<=s> = np.sin(<$E>.summary())", "<=s> = <$E>.items[0]",
        "for <+i> in range(n):\n    LEDGER.items.append(<S>)\n    LEDGER.count += 1\n<loop>",
    ],
    "glue": [
        "try:\n<block>\n    fail_after_write(<@v>, <S>, <t>)\n<block>\nexcept ValueError:\n<block>",
        "try:\n<block>\nfinally:\n<final>", "with np.errstate(all='ignore'):\n<block>",
        "try:\n<block>\n    <=s> = <V>[<$i> + 2]\nexcept IndexError:\n<block>",
        "<+s> = next(running(<@v>))", "c[<i>] = <S>",
        "<=s> = functools.reduce(lambda p, q: np.sin(p + q), sorted(<v> + TABLE))", "<+v> = c",
        "with contextlib.suppress(ValueError):\n    fail_after_write(<@v>, <S>, <t>)\n<block>",
    ],
}
RESULTS = {
    "s": "np.sin(%s)", "v": "score(%s)", "m": "np.sum(%s * WEIGHTS)", "l": "sum(%s) * a",
    "L": "sum(score(e) for e in %s)", "d": "score(%s['s'] * %s['v'])", "o": "score(%s.scaled)",
    "z": "score(%s)", "r": "np.sum(np.sin(%s))", "f": "%s(a)", "g": "score(%s(x))",
    "R": "sum(score(p * q) for p, q in %s)", "Q": "np.sum(np.sin(%s) * TABLE[:2])",
    "N": "(0.3 if %s is None else %s)", "P": "(0.3 if %s is None else score(%s))",
    "T": "len(%s) * a", "D": "sum(%s) * a", "E": "%s.summary()",
}
# fmt: on
HOLE = re.compile(r"<([@=$+]?\w+|\^)>")
DEEPEST_BLOCK = 3
RARER = {"glue": 0.3, "outside": 0.25, "guesses": 0.4}  # they may end a region


class Writer:
    """Fills templates at random, keeping track of the names in scope."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        # Each program leaves some subjects out, so that the rest meet each other more often.
        subjects = [name for name in STATEMENTS if rng.random() < RARER.get(name, 0.6)]
        self.subjects = ["assignments", *subjects, *subjects]
        self.scope = [("x", "v"), ("w", "m"), ("a", "s"), ("n", "i")]
        self.numbers = itertools.count()
        self.budget = rng.randint(3, 9)
        self.depth, self.exits = 0, ["return 1.0 * <s>"]

    def names(self, kind):
        return [name for name, its in self.scope if its == kind]

    def choose(self, templates):
        """One of the templates that ask for no kind of name that the scope lacks."""
        usable = [t for t in templates if all(map(self.names, re.findall(r"<\$(\w)>", t)))]
        return self.random.choice(usable)

    def fill(self, template, size=2):
        lines, last, before = [], [""], len(self.scope)
        for line in template.split("\n"):
            if not line.startswith(" ") and lines and lines[-1].startswith(" "):
                del self.scope[before:]
            before, new = before if lines and line[0] in " <" else len(self.scope), []

            def hole(match, new=new):
                code = match[1]
                if code[0] == "+":
                    new.append((f"{code[1]}{next(self.numbers)}", code[1]))
                    return new[-1][0] if last[0] else last.insert(0, new[-1][0]) or last[0]
                if code[0] == "$":
                    name = self.random.choice(self.names(code[1]))
                    last[0] = last[0] or name
                    return name
                if code == "^":
                    return last[0]
                return self.expression(code, size) if code in EXPRESSIONS else getattr(self, code)()

            lines.append(HOLE.sub(hole, line))
            self.scope += new
        if lines[-1].startswith(" "):
            del self.scope[before:]
        return "\n".join(lines)

    def expression(self, code, size):
        if code in LEAVES and (size <= 0 or self.random.random() < 0.3):
            return self.fill(self.choose(LEAVES[code]), 0)
        return self.fill(self.choose(EXPRESSIONS[code]), size - (code in LEAVES))

    def statement(self):
        self.budget -= 1
        templates = STATEMENTS[self.random.choice(self.subjects)]
        if self.depth >= DEEPEST_BLOCK or self.budget < 0:
            templates = STATEMENTS[self.random.choice(["assignments", "writes"])]
        return self.fill(self.choose(templates), self.random.choice([1, 1, 2]))

    def block(self, exits=None, end=None):
        outer, known = self.exits, len(self.scope)
        self.exits, self.depth = outer if exits is None else exits, self.depth + 1
        lines = [self.statement()]
        while self.budget > 0 and self.random.random() < 0.6:
            lines.append(self.statement())
        if self.exits and self.random.random() < 0.15:
            lines.insert(self.random.choice([0, len(lines)]) and len(lines), None)
            if lines[0] is None:
                del self.scope[known:]
            lines[lines.index(None)] = self.exit()
        if end:
            lines.append(self.fill(end))
        self.exits, self.depth = outer, self.depth - 1
        del self.scope[known:]
        return indented("\n".join(lines))

    def loop(self):
        return self.block([*self.exits, "break", "continue"])

    def final(self):
        return self.block([])

    def exit(self):
        return self.fill(f"if <t>:\n    {self.random.choice(self.exits)}") if self.exits else "pass"

    def swap(self):
        a, b = (self.expression("=v", 0) for _ in range(2))
        return f"{a}, {b} = {b}, {a}"

    def function(self):
        """A closure, which may write to what it captures, and a call of it."""
        name, kind = f"h{next(self.numbers)}", self.random.choice("sv")
        outer = [variable for variable, _ in self.scope]
        self.scope.append((f"p{name}", kind))
        body = self.block([f"return <{kind.upper()}>"], f"return <{kind.upper()}>")
        self.scope.pop()
        assigned = {
            node.id
            for node in ast.walk(ast.parse(f"if 1:\n{body}"))
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        shared = [variable for variable in outer if variable in assigned]
        head = f"def {name}(p{name}):\n" + (f"    nonlocal {', '.join(shared)}\n" if shared else "")
        call = self.fill(f"<={kind}> = {name}(<{kind.upper()}>)")
        self.scope.append((name, "f" if kind == "s" else "g"))
        return f"{head}{body}\n{call}"

    def program(self):
        starts = ["<+v> = np.sin(<v>)", "<+v> = <V>", "<+s> = <S>", "<+m> = np.sin(<m>)"]
        if "containers" in self.subjects:
            starts += STATEMENTS["containers"][:4] * 2
        if "iterators" in self.subjects:
            starts += STATEMENTS["iterators"][:2] * 2
        if "shapes" in self.subjects:
            starts += STATEMENTS["shapes"][:2] * 3
        lines = [self.fill(self.random.choice(starts), 1) for _ in range(self.random.randint(1, 3))]
        if "guesses" in self.subjects:
            lines += [self.fill(f"<+{kind}> = None") for kind in self.random.sample("NP", 1)]
        if "outside" in self.subjects:
            lines.append(self.fill("<+E> = LEDGER.clear()"))
        while self.budget > 0:
            lines.append(self.statement())
        terms = [RESULTS[kind].replace("%s", name) for name, kind in self.scope if kind in RESULTS]
        chosen = self.random.sample(terms, self.random.randint(2, min(len(terms), 4)))
        chosen += ["LEDGER.summary()"] if "outside" in self.subjects else []
        lines.append(f"return {' + '.join(chosen)}")
        return "def f(x, w, a, c, n):\n" + indented("\n".join(lines)) + "\n"


def indented(text):
    return "    " + text.replace("\n", "\n    ")


def program(seed):
    """The source of `f`, which needs `PRELUDE` for its globals."""
    return Writer(seed).program()


def simpler(source):
    """The programs that one deletion leaves: of a statement, or of all but one part of a node."""
    tree = ast.parse(source)
    for position, node in enumerate(ast.walk(tree)):
        for field, value in ast.iter_fields(node):
            for replacement in _replacements(value) if node is not tree else ():
                changed = copy.deepcopy(tree)
                setattr(list(ast.walk(changed))[position], field, replacement)
                yield ast.unparse(changed) + "\n"


def _replacements(value):
    if isinstance(value, ast.expr):
        yield from (part for part in ast.iter_child_nodes(value) if isinstance(part, ast.expr))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            if isinstance(item, ast.stmt):
                bodies = [getattr(item, name) for name in ("body", "orelse") if hasattr(item, name)]
                middles = [[], *bodies]
            else:
                middles = [[part] for part in _replacements(item)]
            yield from ([*value[:at], *middle, *value[at + 1 :]] for middle in middles)
