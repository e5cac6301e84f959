"""The built-in functions."""

import base64
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from fdlsim.common import limits
from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, equal, fits, is_number, kind, show, unique

_ALGORITHMS = {"MD5": "md5", "SHA-1": "sha1", "SHA-256": "sha256", "SHA-512": "sha512"}
ANY, STRING, ARRAY, OBJECT, INTEGER = "anything", "a string", "an array", "an object", "an integer"
EXACT_TYPES = {STRING: str, ARRAY: list, OBJECT: dict, INTEGER: int}


@dataclass(frozen=True)
class Builtin:
    run: Callable[..., Json]
    takes: tuple[str, ...]  # the kind of each argument
    gives: str
    variadic: bool = False  # any number of further arguments
    random: bool = False  # `run` is first given 128 random bits
    guess: str = ""  # what fdlsim had to choose...
    guesses: Callable[..., bool] = lambda *arguments: True  # ...and whether these arguments depend on it

    def checked(self, name: str, arguments: list[Json]) -> list[Json]:
        """Return the arguments, with whole numbers as ints where integers are wanted."""
        for position, wanted in enumerate(self.takes):
            value = arguments[position]
            if wanted == INTEGER and is_number(value) and value == int(value):
                arguments[position] = int(value)
            elif wanted != ANY and kind(value) != wanted:
                raise EvaluationError(f"argument {position + 1} of {name} must be {wanted}, but is {show(value)}")
        return arguments


def to_json(value: Json, options: int = orjson.OPT_SORT_KEYS) -> str:
    try:
        return bounded(orjson.dumps(value, None, options).decode())
    except TypeError:
        raise EvaluationError("a value is nested too deeply to be written as JSON") from None


def bounded(text: str) -> str:
    if len(text) > limits.COMPUTED_CHARACTERS:
        raise EvaluationError(f"text of more than {limits.COMPUTED_CHARACTERS:,} characters is past fdlsim's limit")
    return text


def in_range(number: float) -> float:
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
    if isinstance(container, list) and is_number(key) and key == int(key):
        if 0 <= key < len(container):
            return container[int(key)]
        raise EvaluationError(f"index {key} is outside an array of {len(container)}")
    raise EvaluationError(f"{kind(container)} has no {'key' if isinstance(key, str) else 'index'} {show(key)}")


def lacks(container: Json, key: Json) -> bool:
    return isinstance(container, dict) and key not in container


def _is_whole(value: Json) -> bool:
    return is_number(value) and value == int(value) and abs(value) < 2**64


def _format(template: str, *values: Json) -> str:
    first, *rest = template.split("{}")
    if len(rest) != len(values):
        raise EvaluationError(f"format has {len(rest)} {{}} in {show(template)}, but {len(values)} values for them")
    texts = (v if isinstance(v, str) else str(int(v)) if _is_whole(v) else to_json(v) for v in values)
    return bounded(first + "".join(text + after for text, after in zip(texts, rest, strict=True)))


def _from_base64(text: str) -> str:
    try:
        return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True).decode()
    except ValueError:
        raise EvaluationError(f"fromBase64 needs UTF-8 text in Base64, but has {show(text)}") from None


def _from_json(text: str) -> Json:
    try:
        value = orjson.loads(text)
        orjson.dumps(value)  # it reads deeper than it writes
    except (orjson.JSONDecodeError, TypeError):
        raise EvaluationError(f"stringToJson needs JSON text, but has {show(text)}") from None
    return value


def _hash(text: str, algorithm: str) -> str:
    if algorithm not in _ALGORITHMS:
        raise EvaluationError(f"hash knows {', '.join(_ALGORITHMS)}, but not {show(algorithm)}")
    return hashlib.new(_ALGORITHMS[algorithm], text.encode(), usedforsecurity=False).hexdigest()


def _length(value: Json) -> int:
    if not isinstance(value, (str, list, dict)):
        raise EvaluationError(f"length needs an array, an object or a string, but has {show(value)}")
    return len(value)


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


def _uuid(bits: int) -> str:
    digits = f"{bits:032x}"
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{'89ab'[bits >> 60 & 3]}{digits[17:20]}-{digits[20:]}"


def _random_int(bits: int, low: int, high: int) -> float:
    if high < low:
        raise EvaluationError(f"randomInt's range is empty: {low} to {high}")
    return in_range(low + bits % max(high - low, 1))


def _several_keys(value: Json) -> bool:
    if isinstance(value, dict):
        return len(value) > 1 or any(map(_several_keys, value.values()))
    return isinstance(value, list) and any(map(_several_keys, value))


_SORTED = "puts keys in sorted order"
BUILTINS: Mapping[str, Builtin] = {
    "arrayContains": Builtin(contains, (ARRAY, ANY), "a boolean"),
    "arrayUnique": Builtin(unique, (ARRAY,), ARRAY),
    "format": Builtin(
        _format,
        (STRING,),
        STRING,
        variadic=True,
        guess="writes a value that is neither text nor a whole number as compact JSON",
        guesses=lambda *values: not all(isinstance(value, str) or _is_whole(value) for value in values),
    ),
    "fromBase64": Builtin(_from_base64, (STRING,), STRING),
    "fromJSON": Builtin(_from_json, (STRING,), ANY),
    "get": Builtin(element, (ANY, ANY), ANY, guess="gives null for a missing key", guesses=lacks),
    "hash": Builtin(_hash, (STRING, STRING), STRING),
    "intAdd": Builtin(lambda a, b: in_range(a + b), (INTEGER, INTEGER), INTEGER),
    "jsonMerge": Builtin(
        lambda first, second: {**first, **second},
        (OBJECT, OBJECT),
        OBJECT,
        guess="lets the second object's value replace the first's whole",
        guesses=lambda first, second: any(key in first and not equal(first[key], second[key]) for key in second),
    ),
    "jsonToString": Builtin(to_json, (ANY,), STRING, guess=_SORTED, guesses=_several_keys),
    "length": Builtin(
        _length,
        (ANY,),
        INTEGER,
        guess="counts characters, not bytes",
        guesses=lambda value: isinstance(value, str) and not value.isascii(),
    ),
    "mapKeys": Builtin(sorted, (OBJECT,), ARRAY, guess=_SORTED, guesses=lambda value: len(value) > 1),
    "mapValues": Builtin(
        lambda value: [value[key] for key in sorted(value)],
        (OBJECT,),
        ARRAY,
        guess=_SORTED,
        guesses=lambda value: len(value) > 1,
    ),
    "randomInt": Builtin(_random_int, (INTEGER, INTEGER), INTEGER, random=True, guess="never gives its upper bound"),
    "regexMatchString": Builtin(lambda pattern, text: bool(_pattern(pattern).search(text)), (STRING,) * 2, "a boolean"),
    "split": Builtin(lambda text, mark: text.split(mark) if mark else list(text), (STRING, STRING), ARRAY),
    "stringToJson": Builtin(_from_json, (STRING,), ANY),
    "toArray": Builtin(lambda *values: list(values), (), ARRAY, variadic=True),
    "toBase64": Builtin(lambda text: bounded(base64.b64encode(text.encode()).decode()), (STRING,), STRING),
    "uuid": Builtin(_uuid, (), STRING, random=True),
}
