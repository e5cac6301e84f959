"""Expression text to a tree whose variables are not yet bound."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from fdlsim.common import limits
from fdlsim.common.values import fits, is_number, show
from fdlsim.expressions.tree import Array, Call, Literal, Node, Object, Operation, Path, Step, Variable, children, walk

if TYPE_CHECKING:
    import lark

NESTED_CALLS = 10
ARITHMETIC = frozenset("+-*/%")

_COMMON = r"""
?start: either
?either: both (OR both)* -> logic
?both: comparison (AND comparison)* -> logic
?comparison: sum | sum (COMPARE | IN) sum -> binary
?prefix: postfix | "!" prefix -> negation | MINUS prefix -> minus
?constant: NUMBER -> number | STRING -> string | NAME -> word | "(" either ")" | "[" _items? "]" -> array
_items: either ("," either)* ","?
OR: "||"
AND: "&&"
IN: "in"
MINUS: "-"
COMPARE: /[=!<>]=|[<>]/
NAME: /[^\W\d]\w*/
NUMBER: /[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?/
STRING: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`/s
%ignore /\s+/
"""
_STATES = r"""
?sum: product | sum (PLUS | MINUS) product -> binary
?product: prefix | product TIMES prefix -> binary
?postfix: atom | postfix "." NAME -> member | postfix "[" either "]" -> index
?atom: constant | VARIABLE -> variable | NAME "(" _items? ")" -> call | "{" (pair ("," pair)* ","?)? "}" -> object
pair: (STRING | NAME) ":" either
PLUS: "+"
TIMES: /[*\/%]/
VARIABLE: /\$+\w*/
"""
# With no arithmetic, the step dialect's keys can hold hyphens.
_STEPS = r"""
?sum: prefix
?postfix: constant | PATH -> path
PATH: /\$\w*(\.[\w-]+|\[[^\]]*\])*/
"""
_PLAIN_PATH = re.compile(r"\$\w+(\.[^\W\d]\w*)*")
_ROOT = re.compile(r"\$\w*")
_PATH_STEP = re.compile(
    r"""\.(?P<key>[^\s.\[\]*()?,=<>!&|]+)|\[(?:(?P<index>[0-9]{1,9})|\*|"(?P<double>[^"]*)"|'(?P<single>[^']*)')\]"""
)
_ESCAPE = re.compile(r"\\(u[dD][89abAB]\w\w\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\/\"'", "\a\b\f\n\r\t\v\\/\"'", strict=True))
_WORDS = {"true": True, "false": False, "null": None, "nil": None}
_HINTS = (
    (r"\$\{", "Fill the placeholder with `variables=`."),
    (r"States\.\w+\(", "Step Functions' intrinsics do not exist in FDL, which has format, stringToJson, toArray, ..."),
    (r"[=!]==", "Compare with == or !=."),
    (r"(?<![=!<>])=(?![=~])", "Compare with ==."),
    (r"\b(and|or|not|AND|OR|NOT)\b", "Write &&, || and !."),
    (r"[“”‘’（），]", "Use plain ASCII quotes, brackets and commas."),
    (r"\?|\[\*\]|\.\.|\[[^\]]*:", "FDL has no ?:, ??, wildcards, filters or slices."),
)


class BadExpression(ValueError):
    """Why some text cannot be compiled, as the end of a sentence."""


@dataclass(frozen=True)
class Parsed:
    tree: Node
    doubts: tuple[str, ...] = ()  # what is accepted here but may not be by CloudFlow


@lru_cache(maxsize=8192)
def parse_path(text: str) -> Node:
    """Parse a lone path, such as ``$local[*].parts[0]``."""
    root = _ROOT.match(text)
    if root is None:
        raise BadExpression("a path starts with '$'.")
    steps: list[Step] = []
    position = root.end()
    while position < len(text):
        match = _PATH_STEP.match(text, position)
        if match is None:
            raise BadExpression(f"a path is made of .key, [0] and [*], and this has {show(text[position:])}.")
        steps.append(int(match["index"]) if match["index"] else match.lastgroup and match[match.lastgroup])
        position = match.end()
    return Path(Variable(root[0]), tuple(steps), root[0]) if steps else Variable(root[0])


@lru_cache(maxsize=8192)
def parse(text: str, steps: bool = False) -> Parsed:
    """Parse an expression, or with ``steps`` a condition of the step dialect."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise BadExpression(f"it is longer than {limits.EXPRESSION_CHARACTERS:,} characters, which is fdlsim's limit.")
    if _PLAIN_PATH.fullmatch(text):  # most flows have nothing else, and so never pay for importing lark
        return Parsed(parse_path(text))
    import lark

    try:
        tree: Any = _parser(steps).parse(text)
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        found = "it ends too soon" if ended else f"{show(text[error.pos_in_stream :])} is not expected there"
        raise BadExpression(f"{found}.{_hint(text)}") from None
    except _BareWord as error:
        advice = _hint(text) or ' Write text in quotes, and a key with a hyphen as ["a-b"].'
        raise BadExpression(f"the bare word {show(error.args[0])} means nothing.{advice}") from None
    _check_depth(tree)
    return Parsed(tree, tuple(dict.fromkeys(_doubts(tree, text))))


def _outside_strings(text: str) -> str:
    return re.sub(r""""(\\.|[^"\\])*"?|'(\\.|[^'\\])*'?|`[^`]*`?""", '""', text, flags=re.DOTALL)


def _hint(text: str) -> str:
    bare = _outside_strings(text)[:1000]
    return next((f" {hint}" for pattern, hint in _HINTS if re.search(pattern, bare)), "")


def _doubts(tree: Node, text: str) -> list[str]:
    doubts = [
        f"CloudFlow documents no operator {node.name!r}, so this may fail there."
        for node in walk(tree)
        if isinstance(node, Operation) and node.name in ARITHMETIC
    ]
    if word := re.search(r"(?<![.\w])(null|nil)\b(?!\s*:)", _outside_strings(text)):
        doubts.append(f"CloudFlow documents no word {word[0]!r}, so this may fail there.")
    if any(len(code) == 1 and code not in _ESCAPED for code in _ESCAPE.findall(re.sub("`[^`]*`", "", text))):
        doubts.append("an unknown escape is kept as written, but may fail on CloudFlow. Put the text in backticks.")
    return doubts


def _check_depth(tree: Node) -> None:
    pending = [(tree, 1, 0)]
    while pending:
        node, depth, calls = pending.pop()
        calls += isinstance(node, Call)
        if calls > NESTED_CALLS:
            raise BadExpression(f"CloudFlow allows calls to nest at most {NESTED_CALLS} deep.")
        if depth > limits.EXPRESSION_DEPTH:
            raise BadExpression(f"it is nested more than {limits.EXPRESSION_DEPTH} deep, which is fdlsim's limit.")
        pending += [(child, depth + 1, calls) for child in children(node)]


@cache
def _parser(steps: bool) -> "lark.Lark":
    import lark

    builder: Any = _Builder()
    return lark.Lark(_COMMON + (_STEPS if steps else _STATES), parser="lalr", transformer=builder)


class _BareWord(Exception):
    pass


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _ESCAPED.get(code, match[0])
    try:
        return bytes.fromhex(code[1:].replace("\\u", "")).decode("utf-16-be")
    except ValueError:
        raise BadExpression(f"{match[0]} is not a whole character.") from None


def _unquote(token: str) -> str:
    return token[1:-1] if token[0] == "`" else _ESCAPE.sub(_unescape, token[1:-1])


def _extend(base: Node, step: Step) -> Node:
    if isinstance(base, Path):
        if len(base.steps) >= limits.NESTING:
            raise BadExpression(f"a path has more than {limits.NESTING} steps, which is fdlsim's limit.")
        return Path(base.base, (*base.steps, step), base.label)
    label = base.name if isinstance(base, Variable) else f"{base.name}(...)" if isinstance(base, Call) else "(...)"
    return Path(base, (step,), label)


class _Builder:
    """lark calls the method named after each rule as it is reduced, so parsing never recurses."""

    def logic(self, parts: list[Any]) -> Node:
        return Operation(str(parts[1]), tuple(parts[::2])) if len(parts) > 1 else parts[0]

    def binary(self, parts: list[Any]) -> Node:
        return Operation(str(parts[1]), (parts[0], parts[2]))

    def negation(self, parts: list[Node]) -> Node:
        return Operation("!", (parts[0],))

    def minus(self, parts: list[Node]) -> Node:
        operand = parts[1]
        if isinstance(operand, Literal) and is_number(operand.value) and fits(-operand.value):
            return Literal(-operand.value)
        return Operation("neg", (operand,))

    def number(self, parts: list[str]) -> Node:
        text = str(parts[0])
        if len(text) < 400 and fits(number := int(text) if text.isdigit() else float(text)):
            return Literal(number)
        raise BadExpression(f"{show(text)} is not a number that JSON can hold.")

    def string(self, parts: list[str]) -> Node:
        return Literal(_unquote(parts[0]))

    def word(self, parts: list[str]) -> Node:
        if parts[0] not in _WORDS:
            raise _BareWord(str(parts[0]))
        return Literal(_WORDS[parts[0]])

    def variable(self, parts: list[str]) -> Node:
        return Variable(str(parts[0]))

    def path(self, parts: list[str]) -> Node:
        return parse_path(str(parts[0]))

    def member(self, parts: list[Any]) -> Node:
        return _extend(parts[0], str(parts[1]))

    def index(self, parts: list[Node]) -> Node:
        base, key = parts
        if isinstance(key, Literal) and type(key.value) in (str, int):
            return _extend(base, key.value)
        return Operation("[]", (base, key))

    def call(self, parts: list[Any]) -> Node:
        return Call(str(parts[0]), tuple(parts[1:]))

    def array(self, parts: list[Node]) -> Node:
        return Array(tuple(parts))

    def pair(self, parts: list[Any]) -> tuple[str, Node]:
        return _unquote(parts[0]) if parts[0].type == "STRING" else str(parts[0]), parts[1]

    def object(self, parts: list[tuple[str, Node]]) -> Node:
        fields = dict(parts)
        if len(fields) < len(parts):
            raise BadExpression("an object names one key twice.")
        return Object(tuple(fields), tuple(fields.values()))
