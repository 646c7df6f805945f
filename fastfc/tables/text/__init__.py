"""The ways in which people write numbers, dates, durations and levels.

Numbers, dates and durations are recognised by their *shape*: the text with 1 for each digit, except
that a first digit of 0 stays. "$1,250.00" has the shape "$1,111.11".
"""
