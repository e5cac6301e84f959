# An order saga. Stock is reserved, then the card is charged while a shipping label is made, and the parcel is shipped.
# If any of that fails, the charge is refunded and the stock released.
Type: StateMachine
SpecVersion: v1
Name: order
Timeout: 120
StartAt: Reserve
States:
  - Type: Task
    Name: Reserve
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/reserve-stock/LATEST
      invocationType: Sync
      body.$: $Input
    Timeout: 2
    Retry:
      - Errors: [FC.ResourceThrottled, FnF.TaskTimeout]
        Description: The stock service is busy
        MaxAttempts: 2
        IntervalSeconds: 1
    Catch:
      - Errors: [OutOfStock]
        Description: Nothing was reserved, so there is nothing to undo
        OutputConstructor: {shipped: false}
        Next: SoldOut
      - Errors: [FnF.ALL]
        Description: The stock may be held all the same
        OutputConstructor:
          reason.$: $Context.Current.Error.Code
        Next: Release
    Next: Prepare

  - Type: Parallel
    Name: Prepare
    Branches:
      - StartAt: Charge
        States:
          - Type: Task
            Name: Charge
            Action: FC:InvokeFunction
            Parameters:
              resourceArn: acs:fc:::functions/charge-card/LATEST
              invocationType: Sync
              body.$: $Context.Execution.Input
            Timeout: 20 # seconds for each attempt
            Retry:
              - Errors: [FC.ResourceThrottled, FC.InternalServerError, FnF.TaskTimeout]
                Description: The payment provider is busy or slow
                MaxAttempts: 3
                IntervalSeconds: 2
                BackoffRate: 2
            End: true
      - StartAt: Label
        States:
          - Type: Task
            Name: Label
            Action: HTTP:Request
            Parameters:
              url: https://carrier.example.com/labels
              method: POST
              body.$: $Context.Execution.Input
            Timeout: 5
            Retry:
              - Errors: [FnF.ALL]
                Description: Making a label twice does no harm
                MaxAttempts: 2
                IntervalSeconds: 1
            OutputConstructor:
              label.$: stringToJson($Output.Body).label
            End: true
    Catch:
      - Errors: [FnF.ALL]
        Description: The card may have been charged
        OutputConstructor:
          reason.$: $Context.Current.Error.Code
        Next: Refund
    Next: Ship

  - Type: Task
    Name: Ship
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/ship-parcel/LATEST
      invocationType: Sync
      body:
        order.$: $Context.Execution.Input.order
        sku.$: $Context.Execution.Input.sku
        label.$: $Input.Branch1.label
    Timeout: 10
    Catch:
      - Errors: [FnF.ALL]
        Description: The order was paid for, but cannot be sent
        OutputConstructor:
          reason.$: $Context.Current.Error.Code
        Next: Refund
    OutputConstructor:
      shipped: true
      parcel.$: $Output.Body.parcel
    Next: Shipped

  - Type: Task
    Name: Refund
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/refund-card/LATEST
      invocationType: Sync
      body.$: $Context.Execution.Input
    Timeout: 10
    Retry: &keep-trying
      - Errors: [FnF.ALL]
        Description: Undoing must not be given up lightly
        MaxAttempts: 2
        IntervalSeconds: 1
    Next: Release

  - Type: Task
    Name: Release
    Action: FC:InvokeFunction
    Parameters:
      resourceArn: acs:fc:::functions/release-stock/LATEST
      invocationType: Sync
      body.$: $Context.Execution.Input
    Timeout: 2
    Retry: *keep-trying
    Next: Cancelled

  - Type: Succeed
    Name: Shipped

  - Type: Succeed
    Name: SoldOut

  - Type: Fail
    Name: Cancelled
    Code: OrderCancelled
    Detail: The order could not be completed, and was undone.
