flow: order.yaml
input: {order: A-1001, sku: A7, qty: 2}
activities:
  Reserve:
    duration: {lognormal: {median: 0.2, p99: 0.7}}
    errors:
      OutOfStock: {probability: 0.02, took_effect: false}
    returns: {held: true}
  Charge:
    duration: {lognormal: {median: 1, sigma: 0.8}}
    errors:
      FC.ResourceThrottled: {probability: 0.05, at_once: true}
      FC.InternalServerError: 0.01
    task_list: payments
    returns: {paid: true}
  Label:
    duration: {lognormal: {median: 0.6, p99: 3}}
    errors: {CarrierBusy: 0.01}
    returns: {label: L-1}
  Ship:
    duration: {lognormal: {median: 0.5, p99: 1.5}}
    errors:
      NoCourier: {probability: 0.0003, took_effect: false}
    returns: {parcel: P-1}
  Refund:
    duration: {lognormal: {median: 0.5, p99: 2}}
    task_list: payments
  Release:
    duration: {lognormal: {median: 0.2, p99: 0.7}}
