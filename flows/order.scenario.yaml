flow: order.yaml
input: {order: A-1001, sku: A7, qty: 2}
slo: {within: 10, target: 0.99}
good: [Shipped, SoldOut] # SoldOut is reached through a Catch, and is a proper answer all the same
# persistence: 0 says that a slow call is bad luck and not a hard order, so that a retry takes a fresh time.
activities:
  Reserve:
    duration: {lognormal: {median: 0.2, p99: 0.7}}
    persistence: 0
    errors:
      OutOfStock: {probability: 0.02, took_effect: false}
    returns: {held: true}
  Charge:
    duration: {lognormal: {median: 1, sigma: 0.8}}
    persistence: 0
    idempotent: false
    errors:
      FC.ResourceThrottled: {probability: 0.05, at_once: true}
      FC.InternalServerError: 0.01 # nobody knows whether the card was charged, so took_effect is left unstated
    task_list: payments
    returns: {paid: true}
  Label:
    duration: {lognormal: {median: 0.6, p99: 3}}
    persistence: 0
    idempotent: true
    errors:
      CarrierBusy: {probability: 0.01, took_effect: false}
    returns: {label: L-1}
  Ship:
    duration: {lognormal: {median: 0.5, p99: 1.5}}
    errors:
      NoCourier: {probability: 0.0003, took_effect: false}
    returns: {parcel: P-1}
  Refund:
    duration: {lognormal: {median: 0.5, p99: 2}}
    persistence: 0
    undoes: Charge
    task_list: payments
  Release:
    duration: {lognormal: {median: 0.2, p99: 0.7}}
    undoes: Reserve
    persistence: 0
