"""Bytes into UTF-8, for tables and model files alike."""

import io
import json
from collections.abc import Iterator
from typing import BinaryIO

from binomia.errors import InputError

BLOCK_BYTES = 1 << 21
_FIRST_BLOCK_BYTES = 1 << 18  # which is studied the most closely


def utf8_blocks(stream: BinaryIO, name: object) -> Iterator[bytes]:
    """The text, in blocks of whole lines that end in \\n alone.

    UTF-16 and UTF-32 show in the first bytes. Otherwise a line is UTF-8 if it can be, and else Windows-1252.
    """
    encoding = json.detect_encoding(stream.read(4))
    stream.seek(3 if encoding == "utf-8-sig" else 0)
    lines = stream if encoding.startswith("utf-8") else io.TextIOWrapper(stream, encoding)
    size = min(_FIRST_BLOCK_BYTES, BLOCK_BYTES)
    try:
        while block := lines.read(size) + lines.readline():  # type: ignore[operator]
            size = BLOCK_BYTES
            block = block.encode() if isinstance(block, str) else block
            if b"\0" in block:
                raise UnicodeError
            yield _as_utf8(block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block)
    except UnicodeError:
        raise InputError(f"{name} is not a text file in UTF-8, UTF-16 or Windows-1252; save it as UTF-8") from None


def _as_utf8(text: bytes) -> bytes:
    try:
        return text if text.isascii() else text.decode().encode()
    except UnicodeDecodeError:
        lines = [] if text.decode(errors="ignore").isascii() else text.splitlines(keepends=True)
        return b"".join(map(_as_utf8, lines)) if len(lines) > 1 else text.decode("cp1252").encode()
