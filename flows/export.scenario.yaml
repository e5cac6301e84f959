flow: export.yaml
input: {table: orders, pollInterval: 15}
activities:
  Submit:
    duration: 0.3
    returns: {job: J-1}
  Poll:
    duration: {lognormal: {median: 0.1, p99: 0.5}}
    persistence: 0
    idempotent: true # asking again does no harm
    took_effect: false
    errors: {FC.InternalServerError: 0.005}
    job:
      started_by: Submit
      duration: {lognormal: {median: 120, p99: 900}}
      pending: {status: running}
      done: {status: done}
      failed: {status: failed}
      failure_rate: 0.01
