# An approval: small expenses are paid at once, and large ones wait up to two days for a manager's answer.
Type: StateMachine
SpecVersion: v1
Name: approval
StartAt: Large
States:
  - Type: Choice
    Name: Large
    Branches:
      - Condition: $Input.amount > 500
        Next: AskManager
    Default: Pay

  - Type: Task
    Name: AskManager
    Action: MNS:SendMessage
    TaskMode: WaitForCustomCallback
    Parameters:
      resourceArn: acs:mns:::/queues/approvals/messages
      message:
        amount.$: $Input.amount
        token.$: $Context.Current.TaskToken
    Timeout: 86400
    Retry:
      - Errors: [FnF.TaskTimeout]
        Description: Send one reminder
        MaxAttempts: 1
        IntervalSeconds: 1
    Catch:
      - Errors: [FnF.TaskTimeout]
        Description: Nobody answered
        OutputConstructor: {}
        Next: Expired
    Next: Approved

  - Type: Choice
    Name: Approved
    Branches:
      - Condition: $Input.approved == true
        Next: Pay
    Default: Declined

  - Type: Task
    Name: Pay
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/pay-expense/LATEST
      invocationType: Sync
      body.$: $Context.Execution.Input
    Timeout: 30
    End: true

  - Type: Succeed
    Name: Declined

  - Type: Fail
    Name: Expired
    Code: NoAnswer
    Detail: The manager did not answer within two days.
