# storm.scenario.yaml with one change: a queue so short that whatever is admitted can finish within its timeout.
# The excess is refused at once, so no worker's time goes to tasks that nobody waits for.
flow: storm.yaml
activities:
  Quote:
    duration: {lognormal: {median: 1, sigma: 0.2}}
    persistence: 0
    idempotent: true
workers:
  Quote: {count: 10, queue: 15, overflow: HTTP.503}
arrivals: {poisson: {rate: 7}}
faults:
  - outage: {target: Quote, start: 300, duration: 30, hang: true}
