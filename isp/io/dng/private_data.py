"""What is pending and has no DNG tag, kept as JSON in DNGPrivateData."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from isp import colour
from isp.config.camera import Illuminant, block_gain_field, block_gain_values
from isp.config.values import BlockGainValues, GainTile, Place
from isp.errors import InputError
from isp.grid.fields import Mesh
from isp.grid.masks import SiteMask
from isp.model.metadata import Metadata
from isp.model.profile import Calibration, Profile
from isp.model.sensor import Defects

# DNG asks that the data start with its owner's name.
OWNER = b"isp\0"

type Spacing = Annotated[FiniteFloat, Field(gt=0)]


class _Pending(BaseModel):
    """The first four keys are the camera file's."""

    model_config = ConfigDict(defer_build=True)

    illuminants: list[Illuminant] = []
    exposures: GainTile | None = None
    missing: list[Place] = []
    block_gains: BlockGainValues | None = None
    # In pixels, for a grid of block gains, which no longer spans a frame that was cropped.
    origin: tuple[FiniteFloat, FiniteFloat] = (0, 0)
    spacing: tuple[Spacing, Spacing] = (1, 1)


def write(meta: Metadata, missing: SiteMask) -> bytes | None:
    """The tag's value, or None where nothing of the kind is pending."""
    exposures, gains = meta.sensor.exposures, meta.sensor.block_gains
    lights = meta.capture.profile.calibrations if meta.capture.profile else ()
    pending = _Pending(
        illuminants=[_illuminant(light) for light in lights if light.warmth is not None],
        exposures=None if exposures is None else exposures.tolist(),
        missing=[(y, x) for y, x in np.argwhere(missing.tile[..., 0]).tolist()],
        block_gains=block_gain_values(gains) if gains else None,
    )
    if isinstance(gains, Mesh):
        pending.origin, pending.spacing = gains.origin, gains.spacing
    if pending == _Pending():
        return None
    return OWNER + pending.model_dump_json(exclude_defaults=True).encode()


def _illuminant(light: Calibration) -> Illuminant:
    """The inverse of `Illuminant.calibration`."""
    ccm = np.linalg.solve(colour.xyz_from("srgb"), np.asarray(light.forward))
    to_xyz = colour.xyz_from("srgb", colour.black_body(light.temperature)) @ ccm
    gains = 1 / np.diag(np.asarray(light.camera_from_xyz) @ to_xyz)
    return Illuminant(
        temperature=light.temperature,
        white_balance=gains.round(9).tolist(),
        ccm=ccm.round(9).tolist(),
    )


def read(data: bytes, meta: Metadata) -> Metadata:
    """`meta` with the corrections that `write` stored. Another maker's data is ignored."""
    if not data.startswith(OWNER):
        return meta
    try:
        pending = _Pending.model_validate_json(data.removeprefix(OWNER))
    except ValidationError as error:
        raise InputError("the pending corrections in its DNGPrivateData are damaged") from error
    gains = block_gain_field(pending.block_gains, meta.shape) if pending.block_gains else None
    if isinstance(gains, Mesh):
        gains = replace(gains, origin=pending.origin, spacing=pending.spacing)
    defects = Defects(meta.sensor.defects.places, np.array(pending.missing, np.intp).reshape(-1, 2))
    if pending.illuminants:
        meta = meta.replace(profile=Profile(tuple(i.calibration() for i in pending.illuminants)))
    return meta.replace(
        exposures=np.array(pending.exposures) if pending.exposures else None,
        block_gains=gains,
        # For other readers, the file may list the missing sites one by one as well.
        defects=replace(defects, places=defects.mask(meta.cfa).single_places()),
    )
