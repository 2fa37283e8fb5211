"""Bytes in flight: iterators of chunks, and a file-like view of one."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Protocol

import webencodings

from aqe_audit.sources.faults import DamagedError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK_BYTES = 256 * 1024

Chunks = Iterator[bytes]


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def chunks_of(stream: Readable) -> Chunks:
    while chunk := stream.read(CHUNK_BYTES):
        yield chunk


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """The first `size` bytes or more, and the whole stream again.

    Damage met on the way is raised where it lies, so that what precedes it can still be read.
    """
    head = bytearray()
    try:
        while len(head) < size and (chunk := next(chunks, None)) is not None:
            head += chunk
    except DamagedError as error:
        chunks = raising(error)
    return (start := bytes(head)), chain([start], chunks)


def as_utf8(chunks: Chunks) -> Chunks:
    """Undo what an editor or PowerShell did: a byte-order mark, and the UTF-16 that it marks."""
    head, chunks = peek(chunks, 4)
    _, encoding = webencodings.decode(head[:4], webencodings.UTF8)
    if encoding is webencodings.UTF8:
        # The bytes stay as they are, because they may be a zip file.
        return chain([next(chunks).removeprefix(codecs.BOM_UTF8)], chunks)
    return (text.encode() for text in webencodings.iter_decode(chunks, encoding)[0])


def as_file(chunks: Chunks) -> io.BufferedReader:
    return io.BufferedReader(_ChunkFile(chunks), CHUNK_BYTES)


def raising(error: DamagedError) -> Chunks:
    yield b""
    raise error


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not self._rest:
            chunk = next(self._chunks, None)
            if chunk is None:
                return 0
            self._rest = memoryview(chunk)
        target = memoryview(buffer)
        size = min(len(target), len(self._rest))
        target[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size
