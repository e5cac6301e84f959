"""Short ways to write tasks that call functions."""

from building import flow, simulate, task

import fdlsim as fs


def calling(name, function, asynchronous=False, **attributes):
    """Return a task that calls a function of another name than its own."""
    built = task(name, **attributes)
    built["Parameters"]["resourceArn"] = f"acs:fc:cn-hangzhou:1:functions/{function}/LATEST"
    if asynchronous:
        built["Parameters"]["invocationType"] = "Async"
        built.setdefault("TaskMode", "WaitForSystemCallback")
    return built


def one_function(function, mock, arrivals=None, fields=None, **attributes):
    tested = flow(calling("Work", "fn", **attributes))
    given = {"functions": {"fn": function}, "activities": {"Work": mock}, "arrivals": arrivals}
    return fs.Scenario(tested, **given | (fields or {}))


def durations(scenario, n=None, **options):
    return simulate(scenario, n, **options).executions["duration"].round(9).tolist()


def errors(scenario, n=None):
    return simulate(scenario, n).executions["error"].astype(object).fillna("").tolist()
