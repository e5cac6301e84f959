# A polling loop: an export job is submitted, and asked about until it has ended.
Type: StateMachine
SpecVersion: v1
Name: export
Timeout: 1800
StartAt: Submit
States:
  - Type: Task
    Name: Submit
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/submit-export/LATEST
      invocationType: Sync
      body.$: $Input
    Timeout: 10
    GlobalConstructor:
      job.$: $Output.Body.job
    Next: Pause

  - Type: Wait
    Name: Pause
    Seconds.$: $Context.Execution.Input.pollInterval
    Next: Poll

  - Type: Task
    Name: Poll
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/describe-export/LATEST
      invocationType: Sync
      body:
        job.$: $Global.job
    Timeout: 10
    Retry:
      - Errors: [FnF.ALL]
        Description: Asking again does no harm
        MaxAttempts: 3
        IntervalSeconds: 2
    Next: Ended

  - Type: Choice
    Name: Ended
    Branches:
      - Condition: $Input.Body.status == "done"
        Next: Exported
      - Condition: $Input.Body.status == "failed"
        Next: ExportFailed
    Default: Pause

  - Type: Succeed
    Name: Exported

  - Type: Fail
    Name: ExportFailed
    Code: ExportFailed
    Detail: The export job failed.
