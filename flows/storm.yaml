# One call with a short timeout and eager retries. storm.scenario.yaml shows what that does after an outage.
Type: StateMachine
SpecVersion: v1
Name: quote
StartAt: Quote
States:
  - Type: Task
    Name: Quote
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/quote-price/LATEST
      invocationType: Sync
    Timeout: 4
    Retry:
      - Errors: [FnF.ALL]
        Description: Try again at once
        MaxAttempts: 3
        IntervalSeconds: 1
    End: true
