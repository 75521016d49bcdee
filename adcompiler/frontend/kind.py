"""The questions that a lowering asks of a value. Each class in `kinds/` answers some of them."""

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend.values import (
    Args,
    Columns,
    Container,
    Entries,
    External,
    Keywords,
    Value,
    Walk,
)
from adcompiler.ir.nodes import Operand, Var
from adcompiler.ir.types import Form, Type


class Kind:
    """How one kind of value behaves. What a kind does not answer is left for Python to run."""

    value: Value

    @property
    def cls(self) -> type:
        """The class that the value has when the code runs."""
        return self.value.cls if isinstance(self.value, Container | External) else type(self.value)

    def attribute(self, name: str) -> Value:
        """UNSET if there is none."""
        raise Unsupported(f"the attribute {name} of a {self.cls.__name__} is not compiled")

    def set_attribute(self, name: str, item: Value, directly: bool = False) -> None:
        raise Unsupported(f"it sets an attribute of a {self.cls.__name__}")

    def special(self, name: str) -> Value:
        """A method that Python looks up on the class, if the class defines it in Python."""
        return None

    def item(self, key: Value) -> Value:
        raise Unsupported(f"indexing a {self.cls.__name__} is not compiled")

    def set_item(self, key: Value, item: Value) -> None:
        raise Unsupported(f"it changes a {self.cls.__name__} from outside")

    def truth(self) -> Operand:
        return True

    def length(self) -> Operand:
        raise Unsupported(f"a {self.cls.__name__} is passed to compiled code")

    def contains(self, item: Value) -> Operand:
        """None if the items have to be searched."""
        return None

    def walk(self) -> Walk:
        raise Unsupported(f"iterating over a {self.cls.__name__} is not compiled")

    def call(self, args: Args, kwargs: Keywords) -> Value:
        raise Unsupported(f"a {self.cls.__name__} is called")

    def elements(self) -> list[Value] | Var:
        """The items of a sequence: one by one, or as one variable if their number is not known."""
        raise Unsupported(f"a {self.cls.__name__} is passed to compiled code")

    def columns(self) -> Columns | None:
        """The fields of a list of rows that is not taken row by row."""
        return None

    def entries(self) -> Entries:
        raise Unsupported("** is applied to something other than a dict")


def class_for(kind: Type) -> type:
    """The class of a variable's values. It is `np.number` where that depends on the path."""
    if kind.form is Form.PYTHON and kind.is_scalar:
        return type(kind.dtype.type(0).item())
    exact = {Form.NUMPY: kind.dtype.type, Form.ARRAY: np.ndarray, Form.SHAPE: tuple}
    return exact.get(kind.form) or kind.cls or np.number


def owned(value: Container | External) -> Container:
    if isinstance(value, External):
        raise Unsupported(f"it changes a {value.cls.__name__} from outside")
    return value
