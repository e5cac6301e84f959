"""Bound trees to closures. These run for every state of every execution, so the common forms are specialised."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fdlsim.common import limits
from fdlsim.common.errors import EvaluationError, Problem, did_you_mean
from fdlsim.common.values import Json
from fdlsim.expressions import operators, paths, tree
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.functions import BUILTINS, EXACT_TYPES, Builtin
from fdlsim.expressions.location import Evaluate, Location
from fdlsim.expressions.parser import BadExpression


def constant(value: Json) -> Formula:
    return Formula(lambda frame: value, tree.Literal(value), constant=True, inert=True)


def compile_tree(node: tree.Node, site: Location) -> Formula:
    """Compile a tree whose variables are bound. Raise ``BadExpression`` for a call that cannot be made."""
    if isinstance(node, tree.Literal):
        return constant(node.value)
    if isinstance(node, tree.Variable):
        return paths.variable(node, site)
    if isinstance(node, tree.Path):
        return _path(node, site)
    match node:
        case tree.Operation("==", (tree.Path() as path, tree.Literal(value))) if site.steps and value is not None:
            operands = [_path(path, site, quiet=True), constant(value)]
        case _:
            operands = [compile_tree(operand, site) for operand in node.operands]
    if isinstance(node, tree.Array):
        return array_of(operands)
    if isinstance(node, tree.Object):
        return object_of(dict(zip(node.keys, operands, strict=True)))
    folded = type(node)(node.name, tuple(operand.tree for operand in operands))
    if isinstance(node, tree.Call):
        return fold(_call(node.name, operands, site), folded, operands)
    return fold(operators.operate(node.name, operands, site), folded, operands)


def array_of(items: Sequence[Formula]) -> Formula:
    node = tree.array_of([item.tree for item in items])
    if isinstance(node, tree.Literal):
        return constant(node.value)
    evaluators = [item.evaluate for item in items]
    return Formula(lambda frame: [each(frame) for each in evaluators], node, inert=all(item.inert for item in items))


def object_of(fields: Mapping[str, Formula]) -> Formula:
    node = tree.object_of({key: field.tree for key, field in fields.items()})
    if isinstance(node, tree.Literal):
        return constant(node.value)
    computed = [(key, field.evaluate) for key, field in fields.items() if not field.constant]
    blank = {key: field.tree.value if field.constant else None for key, field in fields.items()}
    build: Evaluate
    if len(fields) == 1:
        ((key, only),) = computed
        build = lambda frame: {key: only(frame)}  # noqa: E731
    elif len(fields) == len(computed) == 2:
        (key, first), (other, second) = computed
        build = lambda frame: {key: first(frame), other: second(frame)}  # noqa: E731
    else:

        def build(frame: Frame) -> Json:
            built = blank.copy()
            for key, evaluate in computed:
                built[key] = evaluate(frame)
            return built

    return Formula(build, node, inert=all(field.inert for field in fields.values()))


class _NeedsFrame(Exception):
    pass


class _NoFrame:
    """Stops the folding of what draws or guesses, since both must happen in the run."""

    def guessed(self, guess: Problem) -> None:
        raise _NeedsFrame

    def entropy(self, purpose: str) -> int:
        raise _NeedsFrame


def fold(evaluate: Evaluate, node: tree.Node, operands: Sequence[Formula]) -> Formula:
    """Evaluate now what depends only on constants. What fails is left to fail in the run, where Catch can see it."""
    if all(operand.constant for operand in operands):
        frame: Any = _NoFrame()
        try:
            return constant(evaluate(frame))
        except (_NeedsFrame, EvaluationError):
            pass
    return Formula(evaluate, node)


def _path(node: tree.Path, site: Location, *, quiet: bool = False) -> Formula:
    base = compile_tree(node.base, site)
    placed = tree.Path(base.tree, node.steps, node.label, site.place)
    return fold(paths.follow(placed, base.evaluate, site, quiet=quiet), placed, [base])


def _call(name: str, operands: Sequence[Formula], site: Location) -> Evaluate:
    builtin = BUILTINS.get(name)
    if builtin is None:
        advice = did_you_mean(name, BUILTINS) or f" There are {', '.join(BUILTINS)}."
        raise BadExpression(f"there is no function {name!r}.{advice}")
    wanted = len(builtin.takes)
    if len(operands) < wanted or (len(operands) > wanted and not builtin.variadic):
        count = f"{'at least ' * builtin.variadic}{wanted} argument{'s' * (wanted != 1)}"
        raise BadExpression(f"{name} takes {count}, not {len(operands)}.")
    evaluators = [operand.evaluate for operand in operands]
    guess = site.guess(f"{name} {builtin.guess}") if builtin.guess else None
    purpose = site.purpose() if builtin.random else None
    run, guesses = builtin.run, builtin.guesses
    typed = [(position, EXACT_TYPES[kind]) for position, kind in enumerate(builtin.takes) if kind in EXACT_TYPES]

    def apply(frame: Frame, arguments: list[Json]) -> Json:
        try:
            for position, exact in typed:
                if type(arguments[position]) is not exact:
                    builtin.checked(name, arguments)
            result = run(frame.entropy(purpose), *arguments) if purpose else run(*arguments)
        except EvaluationError as error:
            raise site.error(error.cause) from None
        if guess and guesses(*arguments):
            frame.guessed(guess)
        return result

    match name, [operand.tree for operand in operands]:
        case "format", [tree.Literal(str(template)), *values] if template.count("{}") == len(values) > 0:
            return _filler(template, evaluators[1:], apply)
        case _, [_] | [_, _] if len(operands) == wanted and not builtin.random:
            return _direct(builtin, evaluators, guess, apply)
    return lambda frame: apply(frame, [each(frame) for each in evaluators])


Apply = Callable[[Frame, list[Json]], Json]


def _direct(builtin: Builtin, evaluators: list[Evaluate], guess: Problem | None, apply: Apply) -> Evaluate:
    """Return a call of one or two arguments, which needs ``apply`` only to convert them or to report an error."""
    run, guesses = builtin.run, builtin.guesses
    first, second = evaluators[0], evaluators[-1]
    first_type, second_type = EXACT_TYPES.get(builtin.takes[0]), EXACT_TYPES.get(builtin.takes[-1])

    def of_one(frame: Frame) -> Json:
        a = first(frame)
        if first_type is None or type(a) is first_type:
            try:
                result = run(a)
            except EvaluationError:
                return apply(frame, [a])
            if guess is not None and guesses(a):
                frame.guessed(guess)
            return result
        return apply(frame, [a])

    def of_two(frame: Frame) -> Json:
        a, b = first(frame), second(frame)
        if (first_type is None or type(a) is first_type) and (second_type is None or type(b) is second_type):
            try:
                result = run(a, b)
            except EvaluationError:
                return apply(frame, [a, b])
            if guess is not None and guesses(a, b):
                frame.guessed(guess)
            return result
        return apply(frame, [a, b])

    return of_one if len(evaluators) == 1 else of_two


def _filler(template: str, evaluators: list[Evaluate], apply: Apply) -> Evaluate:
    """Return ``format`` with a literal template, which short texts and integers fill with no more ado."""
    pattern = template.replace("%", "%%").replace("{}", "%s")
    room = (limits.COMPUTED_CHARACTERS - len(template)) // len(evaluators)

    def fill(frame: Frame) -> Json:
        values, plain = [], True
        for evaluate in evaluators:
            values.append(value := evaluate(frame))
            plain = plain and (type(value) is int or (type(value) is str and len(value) < room))
        return pattern % tuple(values) if plain else apply(frame, [template, *values])

    return fill
