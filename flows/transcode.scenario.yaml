flow: transcode.yaml
input: {video: lecture.mp4}
activities:
  Split:
    duration: {lognormal: {median: 2, p99: 6}}
    returns:
      parts: [{part: 0}, {part: 1}, {part: 2}, {part: 3}, {part: 4}, {part: 5},
              {part: 6}, {part: 7}, {part: 8}, {part: 9}, {part: 10}, {part: 11}]
  Encode:
    duration:
      mixture:
        - {weight: 0.97, duration: {lognormal: {median: 8, p99: 20}}}
        - {weight: 0.03, duration: {uniform: {low: 30, high: 90}}} # a slow host
    persistence: 0 # a retry goes to another host
    idempotent: true
    took_effect: false
    errors: {FC.Unknown: 0.02}
  Join:
    duration: {lognormal: {median: 4, p99: 10}}
    returns: {video: encoded/lecture.mp4}
