# How long the loop runs between looks at Ctrl-C, and whether its team comes along.
#
# Threads pay or not by how far apart their cores are, and by what else is running. Neither
# choice changes a bit of the result, so both are made by the clock.

cdef enum:
    TRIAL_WORK = 1 << 26  # bytes of weights, times rows: about half a millisecond

cdef double STRETCH_SECONDS = 0.02  # taking the GIL back from a busy thread costs 5 ms

cdef struct Pace:
    double seconds[2]  # for a row: [0] alone, and [1] as a team
    Py_ssize_t stretches

cdef struct Stretch:
    bint team
    Py_ssize_t rows


cdef Stretch next_stretch(Pace *pace, Crew crew, Py_ssize_t row_bytes, Py_ssize_t block) noexcept:
    """An optional team gets two short trials, and then the slower way gets one now and then."""
    cdef Py_ssize_t few = max(1, TRIAL_WORK // row_bytes)
    cdef bint team = crew.size > 1
    if crew.optional:
        team = pace.stretches <= 2 or pace.seconds[1] <= pace.seconds[0]
        if pace.stretches < 2:
            return Stretch(True, round_up(few, block))
        if pace.stretches % 6 == 2:
            return Stretch(not team, round_up(few, block))
    if pace.seconds[team] <= 0:
        return Stretch(team, few)
    return Stretch(team, 1 + <Py_ssize_t>(STRETCH_SECONDS / pace.seconds[team]))


cdef void record(Pace *pace, Stretch stretch, double seconds) noexcept:
    pace.seconds[stretch.team] = seconds
    pace.stretches += 1
