"""Which fetched records of a partition are unfinished, and so which offset is safe to commit."""

from collections import OrderedDict

MOST_BYTES = 2 << 20  # of unfinished records, before a partition's fetching pauses


class Ledger:
    """The safe offset is the first unfinished one, or else the fetch position.

    Offsets that are never delivered (compacted, aborted, transaction markers) need no special case.
    """

    def __init__(self, most_records: int) -> None:
        self.position: int | None = None  # the next offset to fetch
        self.end = 0  # of the partition, when last asked
        self.committed: int | None = None
        self._most_records = most_records
        self._unfinished: OrderedDict[int, int] = OrderedDict()
        self._bytes = 0

    def fetched(self, offset: int, size: int) -> None:
        self._bytes += size - self._unfinished.get(offset, 0)
        self._unfinished[offset] = size

    def finish(self, offset: int) -> None:
        """Every output of this record is with the brokers."""
        self._bytes -= self._unfinished.pop(offset, 0)

    @property
    def safe_offset(self) -> int | None:
        return next(iter(self._unfinished), self.position)

    @property
    def room(self) -> int:
        """How many more records may be fetched."""
        return 0 if self._bytes >= MOST_BYTES else max(0, self._most_records - len(self._unfinished))

    @property
    def lag(self) -> int:
        if self.position is None:
            return 0
        return len(self._unfinished) + max(0, self.end - self.position)
