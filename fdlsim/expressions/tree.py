"""The syntax tree of expressions, constructors and mappings, the same for both dialects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fdlsim.common.errors import Place
from fdlsim.common.values import Json

Step = str | int | None  # a key, an index, or None for the step dialect's [*]


@dataclass(frozen=True)
class Literal:
    value: Json


@dataclass(frozen=True)
class Variable:
    """As parsed, the user's own ``$Name``. Once bound, one of the constants below."""

    name: str


@dataclass(frozen=True)
class Path:
    base: "Node"
    steps: tuple[Step, ...]
    label: str = "(...)"  # how the user wrote the base
    place: Place | None = None

    def text(self, length: int | None = None) -> str:
        """Spell the path, or its first ``length`` steps."""
        return self.label + "".join(
            f".{step}" if isinstance(step, str) else f"[{'*' if step is None else step}]"
            for step in self.steps[:length]
        )


@dataclass(frozen=True)
class Call:
    """A built-in function."""

    name: str
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Operation:
    """An operator. ``[]`` is a computed index, ``neg`` the prefix minus, and ``overlay`` a merge of two objects.

    ``until`` is the seconds from now to a timestamp.
    """

    name: str
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Array:
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Object:
    keys: tuple[str, ...]
    operands: tuple["Node", ...]


Node = Literal | Variable | Path | Call | Operation | Array | Object

# Each is named after the attribute of the frame that holds it.
INPUT = Variable("input")
INCOMING = Variable("incoming")
OUTPUT = Variable("output")
SCOPE_INPUT = Variable("scope_input")
ITEM = Variable("item")
INDEX = Variable("index")  # of an iteration
TOKEN = Variable("token")
RETRY_COUNT = Variable("retry_count")
ERROR_CODE = Variable("error.code")
ERROR_CAUSE = Variable("error.cause")
EXECUTION_INPUT = Variable("context.input")
EXECUTION_NAME = Variable("context.name")
FLOW_NAME = Variable("context.flow_name")
EVENT_ID = Variable("context.event_id")
GLOBALS = Variable("context.globals")


def array_of(items: Sequence[Node]) -> Node:
    values = [item.value for item in items if isinstance(item, Literal)]
    return Literal(values) if len(values) == len(items) else Array(tuple(items))


def object_of(fields: Mapping[str, Node]) -> Node:
    values = {key: field.value for key, field in fields.items() if isinstance(field, Literal)}
    return Literal(values) if len(values) == len(fields) else Object(tuple(fields), tuple(fields.values()))


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Literal | Variable):
        return ()
    return (node.base,) if isinstance(node, Path) else node.operands


def rebuild(node: Node, change: Callable[[Node], Node]) -> Node:
    """Return ``node`` with each of its children changed."""
    if isinstance(node, Literal | Variable):
        return node
    if isinstance(node, Path):
        return replace(node, base=change(node.base))
    return replace(node, operands=tuple(map(change, node.operands)))


def walk(node: Node) -> Iterator[Node]:
    """Yield ``node`` and everything under it."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(children(node))
