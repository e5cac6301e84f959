# A retry storm that outlives its cause. The server's ten workers are 70% busy until it hangs for 30 seconds. From then
# on each call waits so long in its queue that it times out while a worker works on, and the retries keep the queue full.
# storm-cured.scenario.yaml is the cure.
flow: storm.yaml
activities:
  Quote:
    duration: {lognormal: {median: 1, sigma: 0.2}}
    persistence: 0
    idempotent: true
workers: {Quote: 10}
arrivals: {poisson: {rate: 7}}
faults:
  - outage: {target: Quote, start: 300, duration: 30, hang: true}
