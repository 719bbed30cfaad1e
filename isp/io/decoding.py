"""What the readers share: errors for damaged files, the choice of a frame, and samples of NaN."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from isp.errors import InputError, IspError
from isp.model.frame import Frame

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# What matters of tifffile's complaints comes back as our own errors.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever a codec or parser raises for bytes that it cannot read into `InputError`."""
    try:
        yield
    except IspError, MemoryError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(error.strerror) from error
    except Exception as error:
        raise InputError(f"the file is damaged or truncated ({error})") from error


def choose_frame(count: int, frame: int | None) -> int:
    """Return the index to read among `count` frames: the user's choice, or else the first."""
    if count < 1:
        raise InputError("the file is incomplete: it holds no frame")
    if frame is None:
        return 0
    if not 0 <= frame < count:
        held = f"{count} frames, numbered 0 to {count - 1}" if count > 1 else "only 1, frame 0"
        raise InputError(f"there is no frame {frame}: it holds {held}")
    return frame


def with_finite_samples(frame: Frame) -> Frame:
    """Return the frame with infinity as its brightest value, and NaN as 0 and listed as defects."""
    if frame.pixels.dtype.kind != "f":
        return frame
    with np.errstate(over="ignore", invalid="ignore"):
        samples, meta = frame.pixels.astype(np.float32, copy=False), frame.meta
    good = np.isfinite(samples)
    if good.all():
        return Frame(samples, meta)
    if meta.channels == 1:
        places = np.argwhere(np.isnan(samples[..., 0]))
        meta = meta.replace(defects=meta.sensor.defects.with_places(places))
    mended = np.nan_to_num(samples, posinf=samples.max(initial=0, where=good), neginf=0)
    notice = f"{good.size - good.sum()} samples are not finite and were replaced"
    return Frame(mended, meta.with_notices(notice))


def filter_refusal(letters: str) -> InputError:
    """Return the error for a colour filter that is not red, green and blue, by its usual name."""
    usual = next((n for n in ("CMYG", "RGBW", "RYYB", "RGBE") if set(n) == set(letters)), letters)
    return InputError(f"its colour filter is {usual}, but isp develops only red, green and blue")
