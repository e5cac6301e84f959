"""What each part of a critical path is called."""

PART_NAMES = {
    "queue": "waiting for a worker",
    "work": "work",
    "backoff": "waiting to retry",
    "wait": "waiting",
    "lost": "failed attempts",
    "overhead": "overhead",
    "cold start": "cold starts",
    "throttled": "throttling",
}
