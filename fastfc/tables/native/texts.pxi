# A list of texts in one buffer, with a hash table that finds a text's position.

cdef enum:
    FIRST_SLOTS = 64
    MAX_TEXTS = 1 << 30  # positions have 32 bits
    CACHED_TEXTS = 1 << 16  # a search among more waits on memory

cdef uint64_t MIXER = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio

cdef struct Text:
    const char *data
    Py_ssize_t size

cdef struct Slot:
    uint32_t hash
    uint32_t number  # the text's position plus one, or zero in an empty slot


cdef inline uint64_t load(const char *data, size_t size) noexcept:
    cdef uint64_t word = 0
    memcpy(&word, data, size)
    return word


cdef inline uint64_t last_word(Text text) noexcept:
    """Return the last eight bytes. With its size, this is all there is to a shorter text."""
    if text.size >= 8:
        return load(text.data + text.size - 8, 8)
    if text.size >= 4:
        return load(text.data, 4) << 32 | load(text.data + text.size - 4, 4)
    if text.size == 0:
        return 0
    return (
        load(text.data, 1) << 16
        | load(text.data + text.size // 2, 1) << 8
        | load(text.data + text.size - 1, 1)
    )


cdef inline uint32_t hash_of(Text text) noexcept:
    cdef uint64_t state = text.size * MIXER
    cdef Py_ssize_t at = 0
    while at + 8 < text.size:
        state = (state ^ load(text.data + at, 8)) * MIXER
        state ^= state >> 32
        at += 8
    state = (state ^ last_word(text)) * MIXER
    return ((state ^ state >> 32) * MIXER) >> 32


cdef inline bint equal(Text a, Text b) noexcept:
    if a.size != b.size or last_word(a) != last_word(b):
        return False
    return a.size <= 8 or memcmp(a.data, b.data, a.size - 8) == 0


cdef void *resized(void *memory, size_t size) except NULL:
    memory = PyMem_Realloc(memory, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef class Texts:
    """A list of texts. Where one is given twice, a search finds the first."""

    cdef char *data
    cdef Py_ssize_t *starts
    cdef Slot *slots
    cdef Py_ssize_t count, room, capacity, slot_count  # `room` counts texts, and `capacity` bytes
    cdef bint searchable

    def __cinit__(self, texts=()):
        cdef bytes encoded
        self.room, self.capacity, self.searchable = FIRST_SLOTS, 8 * FIRST_SLOTS, True
        self.starts = <Py_ssize_t *>resized(NULL, self.room * sizeof(Py_ssize_t))
        self.data = <char *>resized(NULL, self.capacity)
        self.rehash(FIRST_SLOTS)
        self.starts[0] = 0
        for text in texts:
            encoded = str.encode(text, "utf-8", "surrogatepass")
            self.append(Text(encoded, len(encoded)))

    def __dealloc__(self):
        PyMem_Free(self.data)
        PyMem_Free(self.starts)
        PyMem_Free(self.slots)

    def __len__(self):
        return self.count

    def __getitem__(self, Py_ssize_t position):
        cdef Text text = self.checked(position)
        return PyUnicode_DecodeUTF8(text.data, text.size, "surrogatepass")

    def __reduce__(self):
        return Texts, (list(self),)

    @property
    def nbytes(self):
        """The memory that the texts and their table take up."""
        return self.capacity + self.room * sizeof(Py_ssize_t) + self.slot_count * sizeof(Slot)

    def take(self, const Py_ssize_t[:] positions):
        """Return a list of the texts at these positions."""
        return [self[positions[i]] for i in range(positions.shape[0])]

    def sizes(self):
        """Return the bytes in each text."""
        starts = np.asarray(<Py_ssize_t[:self.count + 1]>self.starts)
        return starts[1:] - starts[:self.count]

    def hashes(self):
        """Return a number for each text that is as good as random."""
        cdef uint32_t[::1] out = np.empty(self.count, np.uint32)
        for i in range(self.count):
            out[i] = hash_of(self.at(i))
        return out.base

    def add_from(self, Texts other, const Py_ssize_t[:] positions):
        """Add those of another's texts that are new, and return where each of them is."""
        cdef Py_ssize_t[::1] out = np.empty(positions.shape[0], np.intp)
        for i in range(positions.shape[0]):
            out[i] = self.add(other.checked(positions[i]))
        return out.base

    cdef inline Text at(self, Py_ssize_t position) noexcept:
        cdef Py_ssize_t start = self.starts[position]
        return Text(self.data + start, self.starts[position + 1] - start)

    cdef Text checked(self, Py_ssize_t position) except *:
        if not 0 <= position < self.count:
            raise IndexError(position)
        return self.at(position)

    cdef inline Slot *slot_of(self, Text text, uint32_t hash) noexcept:
        """Return the slot that has the text, or the empty one where it belongs."""
        cdef Py_ssize_t at = hash
        cdef Slot *slot
        while True:
            slot = &self.slots[at & (self.slot_count - 1)]
            if not slot.number or (slot.hash == hash and equal(text, self.at(slot.number - 1))):
                return slot
            at += 1

    cdef inline Py_ssize_t find(self, Text text) noexcept:
        """Return the text's position, or -1."""
        return <Py_ssize_t>self.slot_of(text, hash_of(text)).number - 1

    cdef inline Py_ssize_t add(self, Text text) except -1:
        """Return the text's position, after appending it if it is new."""
        cdef Py_ssize_t position = self.find(text)
        return position if position >= 0 else self.append(text)

    cdef inline Py_ssize_t add_cell(self, Text text, Py_ssize_t row) except -1:
        """Add a column's text. Once nearly all of many rows differ, searches are not worth it."""
        if self.count == CACHED_TEXTS and row < CACHED_TEXTS + CACHED_TEXTS // 8:
            self.searchable = False
        return self.add(text) if self.searchable else self.store(text)

    cdef Py_ssize_t append(self, Text text) except -1:
        cdef uint32_t hash = hash_of(text)
        if 2 * (self.count + 1) > self.slot_count:
            self.rehash(2 * self.slot_count)
        cdef Slot *slot = self.slot_of(text, hash)
        self.store(text)
        if not slot.number:
            slot[0] = Slot(hash, self.count)
        return self.count - 1

    cdef inline Py_ssize_t store(self, Text text) except -1:
        """Append a text without entering it in the table."""
        cdef Py_ssize_t start = self.starts[self.count], end = start + text.size
        if self.count + 1 == self.room:
            self.starts = <Py_ssize_t *>resized(self.starts, 2 * self.room * sizeof(Py_ssize_t))
            self.room *= 2
        if end > self.capacity:
            self.data = <char *>resized(self.data, 2 * end)
            self.capacity = 2 * end
        memcpy(self.data + start, text.data, text.size)
        self.count += 1
        self.starts[self.count] = end
        return self.count - 1

    cdef int rehash(self, Py_ssize_t slot_count) except -1:
        cdef Py_ssize_t i, at
        if slot_count > 2 * <int64_t>MAX_TEXTS:
            raise ValueError(f"a column has over {MAX_TEXTS:,} different texts: pass it in chunks")
        cdef Slot *slots = <Slot *>PyMem_Calloc(slot_count, sizeof(Slot))
        if slots == NULL:
            raise MemoryError
        for i in range(self.slot_count):
            if self.slots[i].number:
                at = self.slots[i].hash & (slot_count - 1)
                while slots[at].number:
                    at = (at + 1) & (slot_count - 1)
                slots[at] = self.slots[i]
        PyMem_Free(self.slots)
        self.slots, self.slot_count = slots, slot_count
        return 0
