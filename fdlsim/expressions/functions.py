"""The built-in functions, and the expression that calls one."""

import base64
import hashlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Final

import orjson

from fdlsim.common import limits
from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, equal, fits, kind, show, unique
from fdlsim.expressions.expression import Expression
from fdlsim.expressions.formula import Frame
from fdlsim.expressions.location import Location

ANY, STRING, ARRAY, OBJECT, INTEGER = "anything", "a string", "an array", "an object", "an integer"
_TYPES: Final[Mapping[str, type]] = {STRING: str, ARRAY: list, OBJECT: dict, INTEGER: int}
_ALGORITHMS: Final = {"MD5": "md5", "SHA-1": "sha1", "SHA-256": "sha256", "SHA-512": "sha512"}
_SORTS_KEYS: Final = "puts keys in sorted order"


class Builtin:
    """A function. To add one, write a subclass and enter it in ``BUILTINS``."""

    variadic = False  # it takes any number of further arguments
    random = False  # its arguments are followed by 128 random bits
    guess = ""  # what fdlsim had to choose, where Alibaba does not say

    def __init__(self, takes: tuple[str, ...], gives: str) -> None:
        self.takes = takes  # the kind of each argument
        self.gives = gives

    def run(self, arguments: list[Json]) -> Json:
        """Return the result for arguments of the right kinds, or raise EvaluationError."""
        raise NotImplementedError

    def depends_on_guess(self, arguments: list[Json]) -> bool:
        """Tell whether ``guess``, if there is one, matters to the result for these arguments."""
        return True


class FunctionCall(Expression):
    """A call of a built-in function, with a number of arguments that it can take."""

    def __init__(self, name: str, operands: list[Expression], site: Location) -> None:
        builtin = BUILTINS[name]
        self._name = name
        self._builtin = builtin
        self._operands = operands
        self._types = [_TYPES.get(wanted) for wanted in builtin.takes]  # None where anything will do
        self._site = site
        self._guess = site.guess(f"{name} {builtin.guess}") if builtin.guess else None
        self._purpose = site.purpose() if builtin.random else None

    def evaluate(self, frame: Frame) -> Json:
        arguments = [operand.evaluate(frame) for operand in self._operands]
        for position, wanted in enumerate(self._types):
            if wanted is not None and type(arguments[position]) is not wanted:
                arguments[position] = self._converted(position, arguments[position])
        if self._purpose is not None:
            arguments.append(frame.entropy(self._purpose))
        try:
            result = self._builtin.run(arguments)
        except EvaluationError as error:
            raise self._site.error(error.cause) from None
        if self._guess is not None and self._builtin.depends_on_guess(arguments):
            frame.guessed(self._guess)
        return result

    def _converted(self, position: int, value: Json) -> int:
        """Return a number such as 2.0 as the integer that is wanted. Any other wrong type is an error."""
        wanted = self._builtin.takes[position]
        if wanted == INTEGER and _is_whole(value):
            return int(value)
        raise self._site.error(f"argument {position + 1} of {self._name} must be {wanted}, but is {show(value)}")


def to_json(value: Json, options: int = orjson.OPT_SORT_KEYS) -> str:
    try:
        return bounded(orjson.dumps(value, None, options).decode())
    except TypeError:
        raise EvaluationError("a value is nested too deeply to be written as JSON") from None


def bounded(text: str) -> str:
    if len(text) > limits.COMPUTED_CHARACTERS:
        raise EvaluationError(f"text of more than {limits.COMPUTED_CHARACTERS:,} characters is past fdlsim's limit")
    return text


def in_range(number: Json) -> Json:
    if not fits(number):
        raise EvaluationError("the result is not a number that JSON can hold")
    return number


def contains(array: list[Json], value: Json) -> bool:
    if type(value) is str:  # only numbers and booleans are equal in Python but not in JSON
        return value in array
    return value in array and any(equal(each, value) for each in array)


def element(container: Json, key: Json) -> Json:
    """Return one member of an object, or null if it has none, or one element of an array."""
    if isinstance(container, dict) and isinstance(key, str):
        return container.get(key)
    if isinstance(container, list) and _is_whole(key):
        if 0 <= key < len(container):
            return container[int(key)]
        raise EvaluationError(f"index {key} is outside an array of {len(container)}")
    raise EvaluationError(f"{kind(container)} has no {'key' if isinstance(key, str) else 'index'} {show(key)}")


def lacks(container: Json, key: Json) -> bool:
    return isinstance(container, dict) and key not in container


def _is_whole(value: Json) -> bool:
    return type(value) is int or (isinstance(value, float) and value.is_integer())


class _ArrayContains(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        array, value = arguments
        return contains(array, value)


class _ArrayUnique(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        return unique(arguments[0])


class _Format(Builtin):
    variadic = True
    guess = "writes a value that is neither text nor a whole number as compact JSON"

    def run(self, arguments: list[Json]) -> Json:
        template = arguments[0]
        pieces = _split_template(template)
        if len(pieces) != len(arguments):
            gaps, values = len(pieces) - 1, len(arguments) - 1
            raise EvaluationError(f"format has {gaps} {{}} in {show(template)}, but {values} values for them")
        texts = [pieces[0]]
        for position in range(1, len(pieces)):
            texts.append(_as_text(arguments[position]))
            texts.append(pieces[position])
        return bounded("".join(texts))

    def depends_on_guess(self, arguments: list[Json]) -> bool:
        return any(_needs_json(value) for value in arguments)


@lru_cache(maxsize=256)
def _split_template(template: str) -> list[str]:
    return template.split("{}")


def _as_text(value: Json) -> str:
    if _needs_json(value):
        return to_json(value)
    return str(int(value)) if type(value) is float else str(value)


def _needs_json(value: Json) -> bool:
    """Tell whether a value is neither text nor a whole number of up to 64 bits."""
    if type(value) is float:
        return not (_is_whole(value) and abs(value) < 2.0**64)
    return type(value) is not str and type(value) is not int


class _FromBase64(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        text = arguments[0]
        try:
            return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True).decode()
        except ValueError:
            raise EvaluationError(f"fromBase64 needs UTF-8 text in Base64, but has {show(text)}") from None


class _Get(Builtin):
    guess = "gives null for a missing key"

    def run(self, arguments: list[Json]) -> Json:
        container, key = arguments
        return element(container, key)

    def depends_on_guess(self, arguments: list[Json]) -> bool:
        container, key = arguments
        return lacks(container, key)


class _Hash(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        text, algorithm = arguments
        if algorithm not in _ALGORITHMS:
            raise EvaluationError(f"hash knows {', '.join(_ALGORITHMS)}, but not {show(algorithm)}")
        return hashlib.new(_ALGORITHMS[algorithm], text.encode(), usedforsecurity=False).hexdigest()


class _IntAdd(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        first, second = arguments
        return in_range(first + second)


class _JsonMerge(Builtin):
    guess = "lets the second object's value replace the first's whole"

    def run(self, arguments: list[Json]) -> Json:
        first, second = arguments
        return first | second

    def depends_on_guess(self, arguments: list[Json]) -> bool:
        first, second = arguments
        return any(key in first and not equal(first[key], second[key]) for key in second)


class _JsonToString(Builtin):
    guess = _SORTS_KEYS

    def run(self, arguments: list[Json]) -> Json:
        return to_json(arguments[0])

    def depends_on_guess(self, arguments: list[Json]) -> bool:
        # `run` has refused any value so deep that this could exhaust the stack.
        return _several_keys(arguments[0])


def _several_keys(value: Json) -> bool:
    if isinstance(value, dict):
        return len(value) > 1 or any(map(_several_keys, value.values()))
    return isinstance(value, list) and any(map(_several_keys, value))


class _Length(Builtin):
    guess = "counts characters, not bytes"

    def run(self, arguments: list[Json]) -> Json:
        value = arguments[0]
        if not isinstance(value, (str, list, dict)):
            raise EvaluationError(f"length needs an array, an object or a string, but has {show(value)}")
        return len(value)

    def depends_on_guess(self, arguments: list[Json]) -> bool:
        value = arguments[0]
        return isinstance(value, str) and not value.isascii()


class _MapKeys(Builtin):
    guess = _SORTS_KEYS

    def run(self, arguments: list[Json]) -> Json:
        return sorted(arguments[0])

    def depends_on_guess(self, arguments: list[Json]) -> bool:
        return len(arguments[0]) > 1


class _MapValues(_MapKeys):
    def run(self, arguments: list[Json]) -> Json:
        members = arguments[0]
        return [members[key] for key in sorted(members)]


class _RandomInt(Builtin):
    random = True
    guess = "never gives its upper bound"

    def run(self, arguments: list[Json]) -> Json:
        low, high, bits = arguments
        if high < low:
            raise EvaluationError(f"randomInt's range is empty: {low} to {high}")
        return in_range(low + bits % max(high - low, 1))


class _RegexMatchString(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        pattern, text = arguments
        return bool(_pattern(pattern).search(text))


@lru_cache(maxsize=256)
def _pattern(pattern: str) -> Any:
    import re2  # Go's own syntax, and linear time whatever the pattern

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise EvaluationError(f"regexMatchString cannot use {show(pattern)}: it is not RE2 syntax") from None


class _Split(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        text, mark = arguments
        return text.split(mark) if mark else list(text)


class _StringToJson(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        text = arguments[0]
        try:
            value = orjson.loads(text)
            orjson.dumps(value)  # it reads deeper than it writes
        except (orjson.JSONDecodeError, TypeError):
            raise EvaluationError(f"stringToJson needs JSON text, but has {show(text)}") from None
        return value


class _ToArray(Builtin):
    variadic = True

    def run(self, arguments: list[Json]) -> Json:
        return arguments


class _ToBase64(Builtin):
    def run(self, arguments: list[Json]) -> Json:
        return bounded(base64.b64encode(arguments[0].encode()).decode())


class _Uuid(Builtin):
    random = True

    def run(self, arguments: list[Json]) -> Json:
        bits = arguments[0]
        digits = f"{bits:032x}"
        return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{'89ab'[bits >> 60 & 3]}{digits[17:20]}-{digits[20:]}"


BUILTINS: Final[Mapping[str, Builtin]] = {
    "arrayContains": _ArrayContains((ARRAY, ANY), gives="a boolean"),
    "arrayUnique": _ArrayUnique((ARRAY,), gives=ARRAY),
    "format": _Format((STRING,), gives=STRING),
    "fromBase64": _FromBase64((STRING,), gives=STRING),
    "fromJSON": _StringToJson((STRING,), gives=ANY),
    "get": _Get((ANY, ANY), gives=ANY),
    "hash": _Hash((STRING, STRING), gives=STRING),
    "intAdd": _IntAdd((INTEGER, INTEGER), gives=INTEGER),
    "jsonMerge": _JsonMerge((OBJECT, OBJECT), gives=OBJECT),
    "jsonToString": _JsonToString((ANY,), gives=STRING),
    "length": _Length((ANY,), gives=INTEGER),
    "mapKeys": _MapKeys((OBJECT,), gives=ARRAY),
    "mapValues": _MapValues((OBJECT,), gives=ARRAY),
    "randomInt": _RandomInt((INTEGER, INTEGER), gives=INTEGER),
    "regexMatchString": _RegexMatchString((STRING, STRING), gives="a boolean"),
    "split": _Split((STRING, STRING), gives=ARRAY),
    "stringToJson": _StringToJson((STRING,), gives=ANY),
    "toArray": _ToArray((), gives=ARRAY),
    "toBase64": _ToBase64((STRING,), gives=STRING),
    "uuid": _Uuid((), gives=STRING),
}
