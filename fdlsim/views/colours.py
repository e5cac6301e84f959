"""Okabe and Ito's colours, which readers with any common colour blindness can tell apart."""

BLUE, SKY, GREEN = "#0072B2", "#56B4E9", "#009E73"
ORANGE, VERMILION, PURPLE = "#E69F00", "#D55E00", "#CC79A7"
YELLOW = "#F0E442"
INK, GREY, PALE = "#222222", "#767676", "#C8C8C8"

GOOD, BAD = BLUE, VERMILION
SERIES = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
# What a stretch of an execution's time went on.
PARTS = {
    "throttled": YELLOW,
    "queue": ORANGE,
    "cold start": GREEN,
    "work": BLUE,
    "backoff": PURPLE,
    "wait": SKY,
    "lost": VERMILION,
    "overhead": GREY,
}
