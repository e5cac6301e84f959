"""What an export must say beside its tables, for the same summary to be made from them."""

from typing import TYPE_CHECKING, Any

from fdlsim.results.record import Array, Record

if TYPE_CHECKING:
    from fdlsim.results.results import Results
    from fdlsim.scenario.scenario import Scenario


def facts_of(results: "Results") -> dict[str, Any]:
    """Return the ``run`` of a manifest, as plain JSON. docs/results.md describes each member."""
    scenario, record = results.scenario, results.record
    flows = scenario.flows if scenario else [results.flow] if results.flow else []
    start = scenario.start if scenario else getattr(results, "start", None)
    abandoned = record.by_note(lambda note: note.abandoned, bool)
    continues = record.by_site(lambda label: label.continues, bool)
    return {
        "service": "CloudFlow" if results._on_cloudflow else "SWF",
        "modes": {flow.name: flow.mode for flow in flows},
        "start": start and start.isoformat(),
        "seed": results.seed,
        "shared": bool(results.shared),
        "until": None if results.until is None else float(results.until),
        "warmup": None if results.warmup is None else float(results.warmup),
        "unstable": bool(results._backlog_notes),
        "load_notes": results.load_notes,
        "notes": list(results.notes),
        "scenario": scenario and _of_scenario(results, scenario),
        "loops": sorted({(label.flow, label.state) for label in record.labels if label.loops}),
        "map_modes": sorted(
            {(each.flow, each.state, each.kind.name, each.mode) for each in record.labels if each.mode}
        ),
        "origins": _origins(record),
        "abandoned": _executions_where(record, "note", abandoned),
        "continues": _executions_where(record, "site", continues),
    }


def _of_scenario(results: "Results", scenario: "Scenario") -> dict[str, Any]:
    unsure = {
        task: sorted({code for entry in scenario.script(task) for code in entry.unsure_errors})
        for task in scenario.requests
    }
    return {
        "good": scenario.good,
        "steady": bool(scenario.steady),
        "has_chance": bool(scenario.has_chance),
        "may_retry": results._may_retry,
        "unsure_errors": {task: codes for task, codes in unsure.items() if codes},
    }


def _executions_where(record: Record, column: str, chosen: Array) -> list[tuple[int, int]]:
    """Return the replication and number of each execution whose site or note is chosen."""
    return [
        (int(part.replication), number)
        for part in record.parts
        for number in part.executions["execution"][chosen[part.executions[column]]].tolist()
    ]


def _origins(record: Record) -> list[int]:
    """Return a number for each child, in the table's order, which those that repeat one piece of work share."""
    numbers = {0: 0}
    by_site = record.by_site(lambda label: numbers.setdefault(label.origin, len(numbers)), int)
    rows = record.rows("executions")
    origins: list[int] = by_site[rows["site"][rows["root"] != rows["execution"]]].tolist()
    return origins
