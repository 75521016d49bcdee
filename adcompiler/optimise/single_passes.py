"""A loop of one pass is its body. That is what a checkpoint is, once it has been differentiated."""

from adcompiler.ir.nodes import (
    Block,
    Loop,
    Operand,
    Statement,
    Var,
    blocks_of,
    replaced,
    substitute,
    type_of,
)


def flatten_single_passes(body: Block) -> None:
    mapping: dict[Var, Operand] = {}

    def flattened(block: Block) -> list[Statement]:
        found: list[Statement] = []
        for s in block.statements:
            if isinstance(s, Loop) and s.index and _is_its_body(s):
                mapping[s.index] = 0
                mapping.update(zip(s.body.params, replaced(s.inits, mapping), strict=True))
                found += flattened(s.body)
                mapping.update(zip(s.results, replaced(s.body.yields, mapping), strict=True))
                continue
            for inner in blocks_of(s):
                flatten(inner)
            found.append(s)
        return found

    def flatten(block: Block) -> None:
        block.statements = flattened(block)
        for var in (var for statement in block.statements for var in statement.results):
            var.block = block

    flatten(body)
    substitute(body.statements, mapping)
    body.yields = replaced(body.yields, mapping)


def _is_its_body(loop: Loop) -> bool:
    """Whether it has one pass, and converts no value on the way in or out."""
    pairs = zip(loop.inits + loop.body.yields, loop.body.params + loop.results, strict=True)
    kinds = [(type_of(x), var.type) for x, var in pairs if x is not None]
    is_alike = all((a.dtype, a.rank, a.item) == (b.dtype, b.rank, b.item) for a, b in kinds)
    return is_alike and not loop.going and loop.bounds == (0, 1, 1)
