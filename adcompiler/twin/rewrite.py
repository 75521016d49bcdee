"""The twin of a function: the same Python, with each operation handed to the runtime.

Each statement that could be a region is tried as one first. So `try`, `with`, generators and
closures are Python's own, and the loops inside them are still compiled.
"""

from __future__ import annotations
import __future__

import ast
import copy
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import gast

from adcompiler import origins
from adcompiler.errors import Unsupported
from adcompiler.frontend.runs import Run, Scope, TwinStatement
from adcompiler.origins import RUNTIME
from adcompiler.python import definitions, scopes
from adcompiler.python.definitions import FunctionNode, Node
from adcompiler.python.protocols import IN_PLACE, OPERATORS

N = TypeVar("N", bound=Node)
SITES, LOCALS = "_ad_sites", "_ad_locals"
DONE = "_ad_done"  # the outputs of the statements ahead that a region has already run
LONGEST_RUN = 24  # statements
_NEVER_IN_A_REGION = (
    gast.Yield, gast.YieldFrom, gast.TryStar, gast.ClassDef, gast.Delete, gast.Global,
    gast.Nonlocal,
)  # fmt: skip
_IN_A_RUN = (
    gast.Assign, gast.AugAssign, gast.AnnAssign, gast.Expr, gast.If, gast.Assert, gast.Try,
    gast.With, gast.Match, *scopes.LOOPS,
)  # fmt: skip
_READING_PATTERNS = (gast.MatchClass, gast.MatchSequence, gast.MatchMapping)
_FRAME_READERS = ("locals", "globals", "vars", "breakpoint", "set_trace")


@dataclass
class Twin:
    code: types.CodeType
    runs: list[Run]  # one for each site


def make_twin(function: types.FunctionType) -> Twin:
    node, code = definitions.definition(function), function.__code__
    rewriter = _Rewriter(function, node)
    body = rewriter.block(scopes.body_of(node), set())
    spec = copy.deepcopy(node.args)
    spec.defaults, spec.kw_defaults = [], [None] * len(spec.kwonlyargs)
    for parameter in gast.walk(spec):
        if isinstance(parameter, gast.Name):
            parameter.annotation = None
    outer = gast.parse(
        f"def outer({', '.join((RUNTIME, SITES, LOCALS, *code.co_freevars))}):\n"
        f"    def _ad_twin(): {RUNTIME}; {DONE} = None"
    )
    *_, inner = (part for part in gast.walk(outer) if isinstance(part, gast.FunctionDef))
    inner.args, inner.body = spec, [_at(line, node) for line in inner.body] + body
    gast.copy_location(inner, node)
    tree = ast.fix_missing_locations(gast.gast_to_ast(outer))
    flags = code.co_flags & __future__.annotations.compiler_flag
    assert isinstance(tree, ast.Module)
    made = compile(tree, code.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(2):
        made = next(c for c in made.co_consts if isinstance(c, types.CodeType))
    made = _unmangled(_requalified(made, made.co_qualname, code.co_qualname), code)
    return Twin(made.replace(co_name=code.co_name), rewriter.runs)


def _requalified(code: types.CodeType, old: str, new: str) -> types.CodeType:
    """So that what is defined inside a twin is named as it would be in the original."""
    inner = (
        _requalified(c, old, new) if isinstance(c, types.CodeType) else c for c in code.co_consts
    )
    return code.replace(co_qualname=code.co_qualname.replace(old, new, 1), co_consts=tuple(inner))


def _unmangled(made: types.CodeType, original: types.CodeType) -> types.CodeType:
    """A `def __private` inside a method binds a longer name than the one that it has."""
    names = [c.co_name for c in original.co_consts if isinstance(c, types.CodeType)]

    def renamed(inner: Any) -> Any:
        if not isinstance(inner, types.CodeType) or inner.co_name in names:
            return inner
        fitting = (name for name in names if name[:2] == "__" and inner.co_name.endswith(name))
        return inner.replace(co_name=next(fitting, inner.co_name))

    return made.replace(co_consts=tuple(map(renamed, made.co_consts)))


def _at(node: N, place: Node) -> N:
    for part in gast.walk(node):
        if "lineno" in part._attributes:
            gast.copy_location(part, place)
    return node


def _with(node: N, **fields: object) -> N:
    vars(new := copy.copy(node)).update(fields)
    return new


def _name(name: str, ctx: type = gast.Load) -> gast.Name:
    return gast.Name(name, ctx(), None, None)


def _assign(name: str, value: gast.expr, place: Node) -> gast.stmt:
    return gast.copy_location(gast.Assign([_name(name, gast.Store)], value, None), place)


def _runtime(place: gast.expr | gast.stmt, name: str, *args: Any, keywords: Any = ()) -> gast.expr:
    """A call to the runtime, which tracebacks show at `place`."""
    function = _at(gast.Attribute(_name(RUNTIME), name, gast.Load()), place)
    function.end_lineno, function.end_col_offset = place.lineno, max(place.col_offset, 0)
    function.value.end_lineno, function.value.end_col_offset = (
        function.end_lineno,
        function.end_col_offset,
    )
    nodes = [arg if isinstance(arg, gast.expr) else gast.Constant(arg, None) for arg in args]
    return gast.copy_location(gast.Call(function, nodes, list(keywords)), place)


def _pattern(target: gast.expr | None) -> Any:
    """How deep an assignment unpacks: None for a plain target, "*" for a starred one."""
    if isinstance(target, gast.Tuple | gast.List):
        return tuple(map(_pattern, target.elts))
    return "*" if isinstance(target, gast.Starred) else None


def _reads_its_frame(node: Node) -> bool:
    """Whether it looks like a call of something that finds the caller's variables by itself."""
    if not isinstance(node, gast.Call) or node.args or node.keywords:
        return False
    return getattr(node.func, "id", getattr(node.func, "attr", "")) in _FRAME_READERS


def _parsed(place: Node, *lines: str) -> list[gast.stmt]:
    return [_at(node, place) for node in gast.parse("\n".join(lines)).body]


def _header(statement: Node) -> list[Node]:
    """Its expressions, without the blocks that it holds."""
    return [n for n in gast.iter_child_nodes(statement) if isinstance(n, gast.expr | gast.withitem)]


def _has_arithmetic(node: Node) -> bool:
    return scopes.contains([node], gast.BinOp)


def _may_leave(node: Node) -> bool:
    return scopes.contains([node], gast.Return) or any(scopes.jumps([node]))


def has_loop(node: Node) -> bool:
    return scopes.contains([node], *scopes.LOOPS, gast.comprehension)


class _Rewriter:
    """Builds new nodes, and leaves the original tree as it is for regions to be lowered from."""

    def __init__(self, function: types.FunctionType, node: FunctionNode) -> None:
        self.function, self.node = function, node
        body, code = scopes.body_of(node), function.__code__
        self.globals = scopes.declared(body, gast.Global)
        local = {*scopes.parameters(node), *scopes.assigned(body), *code.co_freevars}
        self.variables = local - self.globals
        self.visible = scopes.captured(body) | set(code.co_freevars)
        if "eval" in code.co_names or any(map(_reads_its_frame, scopes.own_nodes(body))):
            self.visible |= self.variables
        self.variables |= {"_ad_result", "_ad_test"}
        self.scope = Scope(
            code.co_name,
            code.co_filename,
            function.__globals__,
            self.variables,
            self.visible,
            origins.is_hidden(function),
        )
        self.runs: list[Run] = []
        self.in_class = False

    def block(self, statements: list[gast.stmt], later: set[str]) -> list[gast.stmt]:
        """`later` holds the names that may be read once these statements are done."""
        rewritten: list[list[gast.stmt]] = []
        following: set[str] = set()
        run: list[TwinStatement] = []
        for node in reversed([part for whole in statements for part in self.split(whole)]):
            after = later | following
            slow = self.statement(node, after)
            if self.can_join_a_run(node):
                certain = scopes.always_assigned([node])
                own = TwinStatement(node, scopes.assigned([node]), certain, after | self.visible)
                run = [own, *run[: LONGEST_RUN - 1]]
                rewritten.append(self.tried(run, slow))
            else:
                run = []
                rewritten.append(slow)
            following = scopes.exposed([node], following)
        return [node for nodes in reversed(rewritten) for node in nodes]

    def split(self, node: gast.stmt) -> list[gast.stmt]:
        """A statement after its value or its test, which may be a region where the rest is not."""
        is_store = isinstance(node, gast.Assign) and any(
            isinstance(target, gast.Attribute | gast.Subscript) for target in node.targets
        )
        if isinstance(node, gast.Assign | gast.Return) and (is_store or type(node) is gast.Return):
            if node.value and self.computes(node.value):
                result = gast.copy_location(_name("_ad_result"), node.value)
                return [_assign("_ad_result", node.value, node), _with(node, value=result)]
        if isinstance(node, gast.If) and _has_arithmetic(node.test) and self.computes(node.test):
            yes, no = (gast.copy_location(gast.Constant(x, None), node.test) for x in (True, False))
            truth = gast.copy_location(gast.IfExp(node.test, yes, no), node.test)
            test = gast.copy_location(_name("_ad_test"), node.test)
            return [_assign("_ad_test", truth, node.test), _with(node, test=test)]
        return [node]

    def statement(self, node: gast.stmt, later: set[str]) -> list[gast.stmt]:
        """The statement, one operation at a time."""
        method = getattr(self, f"_{type(node).__name__}", None)
        slow: list[gast.stmt] = method(node, later) if method else [self.rewrite(node, later)]
        is_idle = not isinstance(node, gast.AugAssign) and not scopes.operations(_header(node))
        if self.scope.hidden or self.in_class or is_idle:
            return slow
        if self.scope.filename.startswith(origins.GENERATED):
            return slow
        place = self.scope.filename, node.lineno, self.scope.function
        return [*_parsed(node, f"{RUNTIME}.state.place = {place!r}"), *slow]

    def can_join_a_run(self, node: Node) -> bool:
        if not isinstance(node, _IN_A_RUN) or scopes.assigned([node]) & self.globals:
            return False
        if _may_leave(node) and not has_loop(node) and scopes.operations([node]) > LONGEST_RUN:
            return False  # it joins only if it turns out not to, which is not worth a long try
        # A function defined here could assign to variables that are not the statement's outputs.
        inner = gast.walk(node) if scopes.contains([node], gast.FunctionDef) else ()
        return self.may_compile(node) and not any(type(n) is gast.Nonlocal for n in inner)

    def may_compile(self, node: Node) -> bool:
        return not self.in_class and not scopes.contains([node], *_NEVER_IN_A_REGION)

    def computes(self, value: Node) -> bool:
        return self.may_compile(value) and scopes.operations([value]) > 0

    def tried(self, run: list[TwinStatement], slow: list[gast.stmt]) -> list[gast.stmt]:
        """The first statement of a run. A region may have run it already, or may start with it."""
        first, nodes = run[0], [statement.node for statement in run]
        lines = []
        if has_loop(first.node) or (scopes.operations(nodes[:1]) and scopes.operations(nodes) > 1):
            # What a statement may leave as it was, the region has to have too.
            read: set[str] = set()
            for s in reversed(run):
                read = scopes.exposed([s.node], read) | (s.assigned & s.later - s.certain)
            names = sorted(read & self.variables)
            site = f"{SITES}[{len(self.runs)}]"
            self.runs.append(Run(self.scope, run, names))
            lines = [
                f"if {DONE} is None:",
                f"    try: _ad_in = ({''.join(f'{name}, ' for name in names)})",
                f"    except {RUNTIME}.NameError: _ad_in = {RUNTIME}.present({LOCALS}(), {names})",
                f"    {DONE} = {site}.enter(_ad_in)",
                "    del _ad_in",
            ]
        targets = [name if name in first.certain else f"_ad_new_{name}" for name in first.outputs]
        lines += [f"if {DONE} is not None:", f"    {', '.join([*targets, DONE])}, = {DONE}"]
        for name in sorted(set(first.outputs) - first.certain):
            lines += [f"    if _ad_new_{name} is not {RUNTIME}.UNSET: {name} = _ad_new_{name}"]
            lines += [f"    del _ad_new_{name}"]
        *before, last = _parsed(first.node, *lines)
        return [*before, _with(last, orelse=slow)]

    def apart(
        self, statement: gast.stmt, value: gast.expr, later: set[str]
    ) -> tuple[list[gast.stmt], gast.expr]:
        """A value that is computed in the midst of its statement, and may be a region."""
        if not self.computes(value) or scopes.operations([value]) < 2:
            return [], self.rewrite(value)
        later = later | {"_ad_result"} | scopes.mentioned([statement])
        return self.block([_assign("_ad_result", value, statement)], later), _name("_ad_result")

    def rewrite(self, node: Any, later: set[str] | None = None) -> Any:
        """A copy with every operation routed. Blocks are rewritten as statements."""
        if isinstance(node, list):
            if node and isinstance(node[0], gast.stmt):
                return self.block(node, later or set())
            return [self.rewrite(item, later) for item in node]
        if not isinstance(node, gast.AST):
            return node
        if not isinstance(node, gast.stmt) and (
            method := getattr(self, f"_{type(node).__name__}", None)
        ):
            return method(node)
        return self.copied(node, later)

    def copied(self, node: N, later: set[str] | None = None, **fields: Any) -> N:
        if isinstance(node, scopes.LOOPS):  # it comes round again
            later = (later or set()) | scopes.exposed([node])
        elif isinstance(node, gast.Try | gast.TryStar):  # a handler can start anywhere
            rest = [*node.handlers, *node.orelse, *node.finalbody]
            later = (later or set()) | scopes.mentioned(rest)
        elif isinstance(node, gast.stmt) and not isinstance(node, gast.If | gast.With):
            later = (later or set()) | scopes.mentioned([node])
        new = copy.copy(node)
        for name, value in gast.iter_fields(node):
            if name in fields:
                setattr(new, name, fields[name])
            else:
                setattr(
                    new, name, self.tested(value) if name == "test" else self.rewrite(value, later)
                )
        return new

    def tested(self, node: gast.expr) -> gast.expr:
        return _runtime(node, "tested", self.rewrite(node))

    def _BoolOp(self, node: gast.BoolOp) -> gast.expr:
        values = [*map(self.tested, node.values[:-1]), self.rewrite(node.values[-1])]
        return _runtime(node, "untested", self.copied(node, values=values))

    def _FormattedValue(self, node: gast.FormattedValue) -> gast.expr:
        conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
        spec = self.rewrite([node.format_spec] if node.format_spec else [])
        value = _runtime(node, "text", self.rewrite(node.value), conversion, *spec)
        return self.copied(node, value=value, conversion=-1, format_spec=None)

    def _keyword(self, node: gast.keyword) -> Node:
        return self.copied(node, value=self.entry(node.arg, node.value))

    def _Dict(self, node: gast.Dict) -> gast.expr:
        values = list(map(self.entry, node.keys, node.values))
        return self.copied(node, keys=list(map(self.key, node.keys)), values=values)

    def _Set(self, node: gast.Set) -> gast.expr:
        return self.copied(node, elts=list(map(self.key, node.elts)))

    def _DictComp(self, node: gast.DictComp) -> gast.expr:
        return self.copied(node, key=self.key(node.key))

    def _SetComp(self, node: gast.SetComp) -> gast.expr:
        return self.copied(node, elt=self.key(node.elt))

    def key(self, node: Any) -> Any:
        """Something that Python is about to hash."""
        if node is None or isinstance(node, gast.Constant | gast.Starred):
            return self.rewrite(node)
        return _runtime(node, "hashed", self.rewrite(node))

    def entry(self, key: gast.expr | str | None, value: gast.expr) -> gast.expr:
        """Without a key, the value is unpacked by `**`."""
        routed: gast.expr = self.rewrite(value)
        return routed if key else _runtime(value, "mapping", routed)

    def operator(
        self, node: gast.expr | gast.stmt, name: str, op: Callable[..., Any], *operands: gast.expr
    ) -> gast.expr:
        module = gast.Attribute(_name(RUNTIME), "operator", gast.Load())
        function = _at(gast.Attribute(module, op.__name__, gast.Load()), node)
        return _runtime(node, name, function, *operands)

    def _BinOp(self, node: gast.BinOp) -> gast.expr:
        return self.operator(
            node, "binary", OPERATORS[type(node.op)], *self.rewrite([node.left, node.right])
        )

    def _UnaryOp(self, node: gast.UnaryOp) -> gast.expr:
        if isinstance(node.op, gast.Not):
            return self.copied(node, operand=self.tested(node.operand))
        if isinstance(node.operand, gast.Constant):
            return self.copied(node)
        return self.operator(node, "unary", OPERATORS[type(node.op)], self.rewrite(node.operand))

    def _Compare(self, node: gast.Compare) -> gast.expr:
        if len(node.ops) > 1 and all(type(op) in OPERATORS for op in node.ops):
            left, *rest = (
                _runtime(x, "Link", self.rewrite(x)) for x in (node.left, *node.comparators)
            )
            return _runtime(node, "untested", self.copied(node, left=left, comparators=rest))
        op, other = node.ops[0], node.comparators[0]
        is_identity = isinstance(op, gast.Is | gast.IsNot)
        if len(node.ops) > 1 or (is_identity and isinstance(other, gast.Constant)):
            return self.copied(node)
        operands = self.rewrite([node.left, other])
        if type(op) not in OPERATORS:
            found = _runtime(node, "identical" if is_identity else "contains", *operands)
            negated = gast.copy_location(gast.UnaryOp(gast.Not(), found), node)
            return found if isinstance(op, gast.Is | gast.In) else negated
        return self.operator(node, "compare", OPERATORS[type(op)], *operands)

    def _Call(self, node: gast.Call) -> gast.expr:
        args = self.rewrite(node.args)
        if isinstance(node.func, gast.Name) and node.func.id == "super" and not args:
            args = [_name("__class__"), _name(scopes.parameters(self.node)[0])]
        if _reads_its_frame(node):
            callee = _runtime(node.func, "unrouted", self.rewrite(node.func))
            return _runtime(node, "without_ours", self.copied(node, func=callee))
        return _runtime(
            node, "call", self.rewrite(node.func), *args, keywords=self.rewrite(node.keywords)
        )

    def _Attribute(self, node: gast.Attribute) -> gast.expr:
        owner = self.rewrite(node.value)
        if isinstance(node.ctx, gast.Load):
            return _runtime(node, "attribute", owner, node.attr)
        return self.copied(node, value=_runtime(node, "Target", owner))

    def index(self, node: gast.expr) -> gast.expr:
        """What stands between the brackets of a subscript, as an expression of its own."""
        if isinstance(node, gast.Slice):
            bounds = self.rewrite([node.lower, node.upper, node.step])
            return _runtime(node, "slice", *bounds)
        if isinstance(node, gast.Tuple):
            return self.copied(node, elts=list(map(self.index, node.elts)))
        routed: gast.expr = self.rewrite(node)
        return routed

    def _Subscript(self, node: gast.Subscript) -> gast.expr:
        if isinstance(node.ctx, gast.Load):
            return _runtime(node, "item", self.rewrite(node.value), self.index(node.slice))
        return self.copied(node, value=_runtime(node, "Target", self.rewrite(node.value)))

    def _Starred(self, node: gast.Starred) -> gast.expr:
        if isinstance(node.ctx, gast.Load):
            return self.copied(node, value=self.iterated(node.value))
        return self.copied(node)

    def iterated(self, node: gast.expr, target: gast.expr | None = None) -> gast.expr:
        return _runtime(node, "iterate", self.rewrite(node), _pattern(target))

    def _YieldFrom(self, node: gast.YieldFrom) -> gast.expr:
        return self.copied(node, value=self.iterated(node.value))

    def _comprehension(self, node: gast.comprehension) -> Node:
        tests = list(map(self.tested, node.ifs))
        return self.copied(node, iter=self.iterated(node.iter, node.target), ifs=tests)

    def _GeneratorExp(self, node: gast.GeneratorExp) -> gast.expr:
        # Naming the runtime marks its code as a twin's, even if it computes nothing.
        marked = gast.copy_location(
            gast.BoolOp(gast.And(), [_name(RUNTIME), self.rewrite(node.elt)]), node
        )
        return self.copied(node, elt=marked)

    def _withitem(self, node: gast.withitem) -> Node:
        manager = self.rewrite(node.context_expr)
        return self.copied(
            node,
            context_expr=_runtime(
                node.context_expr, "Context", manager, _pattern(node.optional_vars)
            ),
        )

    def _Lambda(self, node: gast.Lambda) -> gast.expr:
        return self.copied(node, args=self._defaults(node.args), body=node.body)

    def _defaults(self, spec: gast.arguments) -> gast.arguments:
        new = copy.copy(spec)
        new.defaults, new.kw_defaults = self.rewrite(spec.defaults), self.rewrite(spec.kw_defaults)
        return new

    def _match_case(self, node: gast.match_case) -> Node:
        later = scopes.mentioned(scopes.body_of(self.node)) | {"_ad_result"}
        return self.copied(node, later, pattern=node.pattern)

    def _Await(self, node: Node, later: Any = None) -> Node:
        raise Unsupported("async code cannot be differentiated; use a plain function")

    _AsyncFor = _AsyncWith = _AsyncFunctionDef = _Await

    def _FunctionDef(self, node: gast.FunctionDef, later: set[str]) -> list[gast.stmt]:
        """Its body stays as written. It gets a twin of its own if it is called."""
        decorators = [_runtime(d, "routed", self.rewrite(d)) for d in node.decorator_list]
        fields = {"args": self._defaults(node.args), "body": node.body, "returns": node.returns}
        return [self.copied(node, None, decorator_list=decorators, **fields)]

    def _ClassDef(self, node: gast.ClassDef, later: set[str]) -> list[gast.stmt]:
        was, self.in_class = self.in_class, True
        new = self.copied(node)
        self.in_class = was
        for name in sorted(scopes.assigned(new.body) - scopes.assigned(node.body)):
            # The twin's own variables must not become attributes of the class.
            new.body += [_at(line, node) for line in gast.parse(f"{name} = None; del {name}").body]
        return [new]

    def _AnnAssign(self, node: gast.AnnAssign, later: set[str]) -> list[gast.stmt]:
        return [self.copied(node, annotation=node.annotation)]

    def store(self, statement: gast.stmt, target: gast.expr, value: gast.expr) -> gast.stmt:
        """An assignment of a value that has been rewritten."""
        if isinstance(target, gast.Subscript):
            place = self.rewrite(target.value), self.index(target.slice)
            return gast.copy_location(
                gast.Expr(_runtime(target, "store_item", value, *place)), target
            )
        if isinstance(target, gast.Attribute):
            call = _runtime(
                target, "store_attribute", value, self.rewrite(target.value), target.attr
            )
            return gast.copy_location(gast.Expr(call), target)
        if _pattern(target) is not None:
            value = _runtime(target, "unpack", value, _pattern(target))
        return gast.copy_location(gast.Assign([self.rewrite(target)], value, None), statement)

    def _Assign(self, node: gast.Assign, later: set[str]) -> list[gast.stmt]:
        if len(node.targets) == 1:
            return [self.store(node, node.targets[0], self.rewrite(node.value))]
        stores = (self.store(node, target, _name("_ad_value")) for target in node.targets)
        return [_assign("_ad_value", self.rewrite(node.value), node), *stores]

    def _AugAssign(self, node: gast.AugAssign, later: set[str]) -> list[gast.stmt]:
        target, op, setup = copy.copy(node.target), IN_PLACE[OPERATORS[type(node.op)]], []
        if isinstance(target, gast.Attribute | gast.Subscript):
            setup.append(_assign("_ad_owner", self.rewrite(target.value), node))
            target.value = _name("_ad_owner")
        if isinstance(target, gast.Subscript):
            setup.append(_assign("_ad_key", self.index(target.slice), node))
            target.slice = _name("_ad_key")
        current = copy.copy(target)
        current.ctx = gast.Load()
        old, (first, operand) = self.rewrite(current), self.apart(node, node.value, later)
        if first:
            setup, old = [*setup, _assign("_ad_value", old, node), *first], _name("_ad_value")
        value = self.operator(node, "augmented", op, old, operand)
        return [*setup, self.store(node, target, value)]

    def _Expr(self, node: gast.Expr, later: set[str]) -> list[gast.stmt]:
        """Such as `history.append(value)`, whose list is from outside."""
        call = node.value
        if not isinstance(call, gast.Call) or len(call.args) != 1 or call.keywords:
            return [self.copied(node, later)]
        if isinstance(call.args[0], gast.Starred | gast.GeneratorExp):
            return [self.copied(node, later)]
        first, value = self.apart(node, call.args[0], later)
        callee = self.rewrite(call.func)
        if first:
            first, callee = [_assign("_ad_owner", callee, node), *first], _name("_ad_owner")
        return [*first, self.copied(node, later, value=_runtime(call, "call", callee, value))]

    def _For(self, node: gast.For, later: set[str]) -> list[gast.stmt]:
        return [self.copied(node, later, iter=self.iterated(node.iter, node.target))]

    def _Try(self, node: gast.Try, later: set[str]) -> list[gast.stmt]:
        new = self.copied(node, later)
        count = f"{RUNTIME}.state.catching"
        leave = f"finally: {count} -= {count} > 0"
        enter, watched = _parsed(node, f"{count} += 1", "try: pass", leave)
        return [_with(new, body=[enter, _with(watched, body=new.body)])]

    _TryStar = _Try

    def _Match(self, node: gast.Match, later: set[str]) -> list[gast.stmt]:
        patterns = (part for case in node.cases for part in gast.walk(case.pattern))
        names = tuple(name for part in patterns for name in getattr(part, "kwd_attrs", ()))
        subject = self.rewrite(node.subject)
        if scopes.contains([case.pattern for case in node.cases], *_READING_PATTERNS):
            subject = _runtime(node.subject, "subject", subject, names)
        return [self.copied(node, later, subject=subject)]
