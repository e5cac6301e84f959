"""The base of every part of a scenario: one schema for Python calls and for scenario files."""

import functools
import numbers
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar, cast

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fdlsim.common import units
from fdlsim.common.addresses import format_address
from fdlsim.common.errors import FdlsimError, did_you_mean
from fdlsim.common.values import Json, encode

Path = tuple[str | int, ...]
Fields = Mapping[str, Any]  # a Spec as a plain mapping, which is how a scenario file has it


class ScenarioError(FdlsimError, ValueError):
    """A scenario, a setting or an argument cannot be used. It is also a ``ValueError``.

    Args:
        problems: One message, or pairs of a field's path and what is wrong with it.

    Attributes:
        problems: Every such pair. The path is empty where the fault is not in one field.

    Example:
        >>> import fdlsim as fs
        >>> try:
        ...     fs.Activity(duratoin=1)
        ... except fs.ScenarioError as error:
        ...     print(error)
        duratoin: no such field. Did you mean 'duration'?
    """

    def __init__(self, problems: str | Iterable[tuple[Path, str]]) -> None:
        self.problems = (((), problems),) if isinstance(problems, str) else tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(f"{format_address(path)}: {message}" if path else message for path, message in self.problems)


def _number(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"must be a number, not {reprlib.repr(value)}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _seconds(value: object) -> object:
    return units.seconds(value) if isinstance(value, str) else _number(value)


def _share(value: object) -> object:
    return units.share(value) if isinstance(value, str) else _number(value)


def as_json(value: object) -> Json:
    """Return a private copy of a JSON value, or raise ValueError."""
    return orjson.loads(encode(value))


class _ReadOnlyDict(dict[Any, Any]):
    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a scenario cannot be changed. scenario.vary({address: value}) gives a changed copy")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


EMPTY: Mapping[str, Any] = _ReadOnlyDict()  # a default that a signature shows as {}
ReadOnly = AfterValidator(lambda mapping: _ReadOnlyDict(mapping))
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_seconds)]
PositiveSeconds = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_seconds)]
Probability = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), BeforeValidator(_share)]
Target = Annotated[float, Field(gt=0, lt=1, allow_inf_nan=False), BeforeValidator(_share)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_share)]
Integer = Annotated[int, BeforeValidator(_number)]
Count = Annotated[int, Field(ge=0, le=2_000_000_000), BeforeValidator(_number)]
Name = Annotated[str, Field(min_length=1)]


if TYPE_CHECKING:
    # A type checker would derive each constructor from the fields, but they also take positions and plain mappings.
    class _Model:
        model_fields: ClassVar[dict[str, Any]]
        model_fields_set: set[str]

        def __init__(self, /, **fields: Any) -> None: ...

else:
    _Model = BaseModel


class Spec(_Model):
    """An immutable, validated group of settings."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    tag: ClassVar[str | None] = None  # in a file it is written {tag: {fields}}
    positional: ClassVar[tuple[str, ...]] = ()
    alternatives: ClassVar[tuple[str, ...]] = ()  # fields of which setting one clears the others
    synonyms: ClassVar[dict[str, str]] = {}  # other names for fields

    def __init__(self, /, *values: Any, **fields: Any) -> None:
        fields = self._by_own_names(self._with_positions(values, fields) if values else fields)
        known = type(self).model_fields
        problems: list[tuple[Path, str]] = [
            ((key,), "no such field." + (did_you_mean(key, known) or f" Use {_listed(known)}."))
            for key in fields
            if key not in known
        ]
        try:
            super().__init__(**fields)
        except ValidationError as error:
            problems += [problem for detail in error.errors() for problem in _explain(detail)]
        if problems:
            raise ScenarioError(problems)

    @classmethod
    def _with_positions(cls, values: tuple[Any, ...], fields: dict[str, Any]) -> dict[str, Any]:
        if len(values) > len(cls.positional):
            raise ScenarioError(f"{cls.tag or cls.__name__} takes its settings by name: {_listed(cls.model_fields)}")
        return dict(zip(cls.positional, values, strict=False)) | fields

    @classmethod
    def _by_own_names(cls, fields: dict[str, Any]) -> dict[str, Any]:
        for synonym, name in cls.synonyms.items():
            if synonym in fields and name in fields:
                raise ScenarioError([((synonym,), f"is another name for {name}, so give only one of them")])
        return {cls.synonyms.get(key, key): value for key, value in fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _named_fields(cls, value: Any) -> Any:
        return {str(key): item for key, item in value.items()} if isinstance(value, dict) else value

    def given(self) -> dict[str, Any]:
        """Return the fields that were stated, by name. Those that were left to their defaults are not among them.

        Example:
            >>> import fdlsim as fs
            >>> fs.Activity(duration="200ms", persistence=0).given()
            {'duration': 0.2, 'persistence': 0.0}
        """
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed.

        Args:
            **changes: New values, by the names that the constructor takes. None restores a field's default.

        Example:
            >>> import fdlsim as fs
            >>> fs.Workers(12, queue=5).replace(count=20, queue=None)
            Workers(count=20.0)
        """
        changes = self._by_own_names(changes)
        cleared = self.alternatives if any(changes.get(name) is not None for name in self.alternatives) else ()
        kept = {name: value for name, value in self.given().items() if name not in changes and name not in cleared}
        return type(self)(**kept, **{name: value for name, value in changes.items() if value is not None})

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_BRIEF.repr(value)}" for name, value in self.given().items())
        return f"{self.tag or type(self).__name__}({fields})"

    __str__ = __repr__


_BRIEF = reprlib.Repr()
_BRIEF.maxother = _BRIEF.maxstring = 400

_Init = TypeVar("_Init", bound=Callable[..., None])


def constructor(declared: _Init) -> _Init:
    """Give a public Spec the signature of an empty ``__init__``, for ``help``, editors and type checkers.

    The fields cannot supply it, since they say what is kept (a float) and not what may be given (``"200ms"``).
    A test holds its names, positions and defaults to theirs. Quoted annotations show as they are written.

    The call itself goes to ``Spec.__init__``, which must know what was left out, and explains what is misspelt.
    """

    @functools.wraps(declared)
    def __init__(self: Spec, /, *values: Any, **fields: Any) -> None:
        Spec.__init__(self, *values, **fields)

    return cast(_Init, __init__)


def tagged(value: object, kinds: Iterable[type[Spec]], what: str) -> Spec:
    """Build one of several kinds of Spec from a file's ``{tag: {fields}}``, or ``{tag: first field}``."""
    by_tag = {str(kind.tag): kind for kind in kinds}
    if not isinstance(value, Mapping) or len(value) != 1:
        raise ValueError(f"must be {what}, written as one of {_listed(by_tag)} with its settings under it, "
                         f"not {reprlib.repr(value)}")  # fmt: skip
    ((tag, fields),) = value.items()
    if tag not in by_tag:
        raise ValueError(f"{tag!r} is not {what}." + (did_you_mean(tag, by_tag) or f" Use {_listed(by_tag)}."))
    try:
        return by_tag[tag](**fields) if isinstance(fields, Mapping) else by_tag[tag](fields)
    except ScenarioError as error:
        raise within((tag,), error) from None


def within(path: Path, error: ValueError) -> ScenarioError:
    """Return the error, moved under ``path``."""
    problems = error.problems if isinstance(error, ScenarioError) else (((), str(error)),)
    return ScenarioError(((*path, *inner), message) for inner, message in problems)


def _explain(detail: Any) -> Iterable[tuple[Path, str]]:
    path = tuple(part for part in detail["loc"] if part != "[key]")
    if detail["type"] == "value_error":
        return within(path, detail["ctx"]["error"]).problems
    if detail["type"] == "missing":
        return [(path, "is required")]
    rule = detail["msg"].replace("Input should", "must").replace("valid dictionary or instance of", "mapping or a")
    return [(path, f"{rule}, not {reprlib.repr(detail['input'])}")]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names)


def convert_each(convert: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
    """Convert the entries of a list, and put a bad one's position in its error."""
    converted = []
    for position, value in enumerate(values):
        try:
            converted.append(convert(value))
        except ValueError as error:
            raise within((position,), error) from None
    return converted
