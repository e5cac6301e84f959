# A support bot, as Serverless Devs deploys it. `answer` serves customers, and `reindex` runs every hour. Both call the
# function `embed`, and both call a model whose API limits them. answer.scenario.yaml runs the two together.
edition: 3.0.0
name: support-bot
vars:
  region: cn-hangzhou
resources:
  embed:
    component: fc3
    props:
      region: ${vars.region}
      functionName: embed
      runtime: python3.10
      code: ./embed
      timeout: 30
      concurrencyConfig: {reservedConcurrency: 10}
  search:
    component: fc3
    props:
      region: ${vars.region}
      functionName: search
      runtime: python3.10
      code: ./search
      instanceConcurrency: 10

  answer:
    component: fnf
    props:
      region: ${vars.region}
      name: answer
      definition:
        Type: StateMachine
        SpecVersion: v1
        Name: answer
        StartAt: Embed
        States:
          - Type: Task
            Name: Embed
            Action: FC:InvokeFunction
            Parameters:
              resourceArn: acs:fc:::functions/embed/LATEST
              invocationType: Sync
              body.$: $Input
            Timeout: 20
            Retry:
              - Errors: [FC.ResourceThrottled]
                Description: The function is full
                MaxAttempts: 2
                IntervalSeconds: 1
                BackoffRate: 2
            Next: Search
          - Type: Task
            Name: Search
            Action: FC:InvokeFunction
            Parameters:
              resourceArn: acs:fc:::functions/search/LATEST
              invocationType: Sync
              body.$: $Input.Body
            Timeout: 10
            Next: Generate
          - Type: Task
            Name: Generate
            Action: HTTP:Request
            Parameters:
              url: https://model.example.com/v1/chat
              method: POST
              body.$: $Input.Body
            Timeout: 30
            Retry:
              - Errors: [HTTP.429]
                Description: Too many requests
                MaxAttempts: 2
                IntervalSeconds: 1
            End: true

  reindex:
    component: fnf
    props:
      region: ${vars.region}
      name: reindex
      definition:
        Type: StateMachine
        SpecVersion: v1
        Name: reindex
        StartAt: Articles
        States:
          - Type: Map
            Name: Articles
            ItemsPath: $Input.articles
            MaxConcurrency: 4
            Processor:
              StartAt: EmbedArticle
              States:
                - Type: Task
                  Name: EmbedArticle
                  Action: FC:InvokeFunction
                  Parameters:
                    resourceArn: acs:fc:::functions/embed/LATEST
                    invocationType: Sync
                    body.$: $Input
                  Retry:
                    - Errors: [FC.ResourceThrottled]
                      Description: The function is full
                      MaxAttempts: 8
                      IntervalSeconds: 1
                      BackoffRate: 2
                  Next: Summarise
                - Type: Task
                  Name: Summarise
                  Action: HTTP:Request
                  Parameters:
                    url: https://model.example.com/v1/chat
                    method: POST
                    body.$: $Input.Body
                  Timeout: 60
                  Retry:
                    - Errors: [HTTP.429]
                      Description: Too many requests
                      MaxAttempts: 8
                      IntervalSeconds: 2
                      BackoffRate: 2
                  End: true
            End: true
