"""What the readers share in facing damaged files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from isp.errors import InputError, IspError

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# What matters of tifffile's complaints comes back as our own errors.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def decoding() -> Iterator[None]:
    """Around a codec or parser. Each has exceptions of its own for bytes that it cannot read."""
    try:
        yield
    except IspError, MemoryError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(error.strerror) from error
    except Exception as error:
        raise InputError(f"the file is damaged or truncated ({error})") from error


def finite(samples: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Floats with NaN as 0 and infinity as the brightest value, and a notice if there was any."""
    if samples.dtype.kind != "f":
        return samples, ()
    samples = samples.astype(np.float32, copy=False)
    good = np.isfinite(samples)
    if good.all():
        return samples, ()
    mended = np.nan_to_num(samples, posinf=samples.max(initial=0, where=good), neginf=0)
    return mended, (f"{good.size - good.sum()} samples are not finite and were replaced",)
