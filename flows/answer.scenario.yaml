# The flow `answer` of s.yaml, which gives its functions' timeouts and limits. Can it keep its SLO through a reindex?
flow: {path: s.yaml, name: answer}
input: {question: Where is my parcel?}
activities:
  Embed: {duration: {lognormal: {median: 300ms, p99: 900ms}}}
  Search: {duration: {lognormal: {median: 100ms, p99: 400ms}}}
  Generate: {duration: {lognormal: {median: 1.5s, p99: 3.5s}}, rate_limit: model}
functions:
  embed: {cold_start: {lognormal: {median: 10s, p99: 15s}}}  # it loads a model
  search: {cold_start: 500ms}
rate_limits:
  model: {calls: 300, per: 1min, error: HTTP.429}
arrivals: {poisson: {rate: 0.5}}
background: [reindex.scenario.yaml]
slo: {within: 6s, target: 99.5%}
