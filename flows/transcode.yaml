# A fan-out: a video is cut into parts, which are encoded eight at a time and joined again.
Type: StateMachine
SpecVersion: v1
Name: transcode
Timeout: 900
StartAt: Split
States:
  - Type: Task
    Name: Split
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/split-video/LATEST
      invocationType: Sync
      body.$: $Input
    Timeout: 30
    Next: EachPart

  - Type: Map
    Name: EachPart
    ItemsPath: $Input.Body.parts
    MaxConcurrency: 8
    Processor:
      StartAt: Encode
      States:
        - Type: Task
          Name: Encode
          Action: FC:InvokeFunction
          Parameters:
            resourceArn: acs:fc:::functions/encode-part/LATEST
            invocationType: Sync
            body.$: $Input
          Timeout: 40
          Retry:
            - Errors: [FC.Unknown, FnF.TaskTimeout]
              Description: Encoding a part again does no harm
              MaxAttempts: 3
              IntervalSeconds: 1
              BackoffRate: 2
          OutputConstructor:
            key.$: format("encoded/{}.ts", $Input.part)
          End: true
    Next: Join

  - Type: Task
    Name: Join
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/join-parts/LATEST
      invocationType: Sync
      body:
        parts.$: $Input.Items
    Timeout: 60
    End: true
