"""The camera file's `layout`."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from isp.config.documents import AnyCase, Settings

type Packing = Literal["u8", "u16le", "u16be", "mipi", "lsb", "gige", "pisp_comp1"]
PACKED_DEPTHS = {"mipi": (8, 10, 12, 14), "gige": (10, 12), "pisp_comp1": (16,)}


class Layout(Settings):
    """How a headerless dump, or an array straight from a driver, stores its samples."""

    width: PositiveInt
    height: PositiveInt
    bits: int = Field(ge=1, le=16)
    packing: Annotated[Packing | None, AnyCase] = None
    align: Annotated[Literal["lsb", "msb"], AnyCase] = "lsb"
    """The end of its word at which a sample lies."""
    stride: PositiveInt | None = None
    """Bytes from the start of one row to the next."""
    offset: NonNegativeInt = 0
    """Bytes of header before the first row."""
    trailer: NonNegativeInt = 0
    """Bytes after the last row, such as a sensor's embedded data."""

    @model_validator(mode="after")
    def _bits_fit(self) -> Self:
        depths = PACKED_DEPTHS.get(self.packing or "")
        if depths and self.bits not in depths:
            held = " or ".join(map(str, depths))
            raise ValueError(f"{self.packing} packing holds {held} bits, not {self.bits}")
        if self.packing == "u8" and self.bits > 8:
            raise ValueError(f"u8 packing cannot hold {self.bits} bits")
        return self
