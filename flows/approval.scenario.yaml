flow: approval.yaml
input: [{amount: 1200}, {amount: 80}, {amount: 640}]
activities:
  AskManager:
    duration: 0.05 # sending the message
    callback_delay: {lognormal: {median: 7200, p95: 100000}} # the manager's answer
    persistence: 0 # a reminder is answered as if it were the first message
    idempotent: true
    lost: 0.03
    returns: {approved: true}
  Pay:
    duration: {lognormal: {median: 1, p99: 4}}
    returns: {paid: true}
