# One call, with a short timeout and eager retries, to a server that queues what it cannot serve at once.
# storm.scenario.yaml shows what that does after an outage.
Type: StateMachine
SpecVersion: v1
Name: quote
StartAt: Quote
States:
  - Type: Task
    Name: Quote
    Action: HTTP:Request
    Parameters:
      url: https://pricing.example.com/quote
      method: POST
    Timeout: 4
    Retry:
      - Errors: [FnF.ALL]
        Description: Try again at once
        MaxAttempts: 3
        IntervalSeconds: 1
    End: true
