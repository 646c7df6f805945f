# The terms of a document are its words, and its pairs of neighbouring words.

cdef struct TermCounts:
    int32_t *terms
    int32_t *counts
    Py_ssize_t *entries  # for each term of the vocabulary, one more than its latest entry
    Py_ssize_t first, size  # the present document's first entry, and the entries so far


def count_terms(Texts vocabulary, list documents, bint learn):
    """Count the terms of UTF-8 documents, in which spaces part the words.

    Return the rows of a sparse matrix: their starts, their terms' positions in the vocabulary, and
    the counts. If `learn`, new terms are added to the vocabulary; otherwise they are left out.
    """
    cdef Py_ssize_t i, room = sum(map(len, documents)) + len(documents) + 1
    cdef int64_t[::1] starts = np.zeros(len(documents) + 1, np.int64)
    cdef int32_t[::1] terms = np.empty(room, np.int32), counts = np.empty(room, np.int32)
    cdef Py_ssize_t[::1] entries = np.zeros(vocabulary.count + (room if learn else 1), np.intp)
    cdef TermCounts found = TermCounts(&terms[0], &counts[0], &entries[0], 0, 0)
    cdef bytearray words
    for i in range(len(documents)):
        words = bytearray(documents[i]) + b" "
        found.first = found.size
        count_document(vocabulary, words, len(words), learn, &found)
        starts[i + 1] = found.size
    return starts.base, terms.base[:found.size].copy(), counts.base[:found.size].copy()


cdef int count_document(
    Texts vocabulary, char *words, Py_ssize_t size, bint learn, TermCounts *found
) except -1:
    """Runs of spaces are closed up on the way, so that a pair is one piece of the buffer."""
    cdef Py_ssize_t at, end = 0, start = 0, previous = -1
    for at in range(size):
        words[end] = words[at]
        if words[at] != c" ":
            end += 1
        elif end > start:
            count_term(vocabulary, Text(words + start, end - start), learn, found)
            if previous >= 0:
                count_term(vocabulary, Text(words + previous, end - previous), learn, found)
            end += 1
            previous, start = start, end
    return 0


cdef inline int count_term(Texts vocabulary, Text text, bint learn, TermCounts *found) except -1:
    cdef Py_ssize_t term = vocabulary.add(text) if learn else vocabulary.find(text)
    if term < 0:
        return 0
    if found.entries[term] <= found.first:
        found.terms[found.size], found.counts[found.size] = term, 0
        found.size += 1
        found.entries[term] = found.size
    found.counts[found.entries[term] - 1] += 1
    return 0
