from dataclasses import replace
from typing import Self

from PIL.ExifTags import Base
from pydantic import Field, PrivateAttr

from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError, require_extra
from isp.io.exif import SOFTWARE
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op
from isp.ops.geometry import Warp
from isp_stages.geometry import lensfun


class LensProfile(Stage):
    """Corrects distortion, colour fringes and vignetting as a DNG asks, or else by Lensfun.

    Lensfun, which the `lens` extra installs, corrects distortion and vignetting.
    """

    name = "lens_profile"
    takes = (Domain.CAMERA_RGB,)
    reverses = "lossily"

    lens: str | None = None
    """A name in Lensfun. Default: by the EXIF, for a camera's raw that carries no correction."""
    focal_length: float | None = Field(default=None, gt=0, le=1e4)
    """In millimetres. Default: by the EXIF."""
    aperture: float | None = Field(default=None, gt=0, le=1e3)
    """The f-number. Default: by the EXIF."""
    crop_factor: float | None = Field(default=None, ge=0.1, le=100)
    """The diagonal of 35 mm film over that of the frame. Default: the camera's."""
    distortion: bool = True
    """Whether Lensfun corrects distortion."""
    vignetting: bool = True
    """Whether Lensfun corrects vignetting, where nothing else has."""

    _from_lensfun: dict[str, Op] = PrivateAttr(default_factory=dict)

    def resolve(self, plan: Plan) -> Self:
        meta, shot = plan.meta, lensfun.Shot.of(plan.meta.capture.exif)
        if not (self.distortion or self.vignetting):
            return self
        shot = replace(
            shot,
            focal_length=self.focal_length or shot.focal_length,
            aperture=self.aperture or shot.aperture,
        )
        if not (name := self._given_lens(meta, shot) if self.lens else _found_lens(plan, shot)):
            return self.replace()
        crop_factor = self.crop_factor or lensfun.crop_factor(lensfun.Shot.of(meta.capture.exif))
        if not crop_factor:
            raise SettingsError("Lensfun does not know the camera: set lens_profile.crop_factor")
        optics = lensfun.Optics(name, shot.focal_length, shot.aperture, crop_factor, meta.shape)
        has_shading = bool(meta.sensor.applied_shading or meta.sensor.shading)
        has_shading = has_shading or any(each.is_shading for each in meta.geometry.corrections)
        warped = any(isinstance(op, Warp) for op in _file_ops(meta))
        ops = {
            "vignetting": self.vignetting and not has_shading and optics.vignetting(),
            "distortion": self.distortion and not warped and optics.distortion(),
        }
        stage = self.replace(lens=name)
        stage._from_lensfun = {flaw: op for flaw, op in ops.items() if op}
        if self.lens and not stage._from_lensfun:
            plan.notice(f"Lensfun has nothing to add for {name} on this frame")
        return stage if stage._from_lensfun else self.replace()

    def _given_lens(self, meta: Metadata, shot: lensfun.Shot) -> str:
        require_extra("lens_profile.lens", "lens", "lensfunpy")
        if not (entries := lensfun.lenses_named(self.lens or "")):
            nearest = _listed(lensfun.names_like(self.lens or ""))
            raise SettingsError(f"Lensfun has no lens '{self.lens}'. The nearest are {nearest}")
        if not shot.focal_length:
            raise SettingsError("the file gives no focal length: set lens_profile.focal_length")
        meta.check_in_place(self.name)
        return str(entries[0].model)

    def ops(self, meta: Metadata) -> list[Op]:
        ops = [*self._from_lensfun.values(), *_file_ops(meta)]
        if all(isinstance(op, Warp | Gain) for op in ops):
            return ops
        balance = Gain(meta.per_colour(meta.colour_gains))
        return [balance.inverse(), *ops, balance]

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        # Vignetting comes back. A raw made from a picture keeps that picture's geometry.
        return [op.inverse() for op in self.ops(meta) if isinstance(op, Gain)]

    def after(self, meta: Metadata) -> Metadata:
        gains = [op.field for op in self._from_lensfun.values() if isinstance(op, Gain)]
        return meta.replace(corrections=(), applied_shading=(*meta.sensor.applied_shading, *gains))

    def summary(self, source: Metadata) -> str:
        flaws = " and ".join(self._from_lensfun)
        return flaws and f"{flaws} of {self.lens}"


def _file_ops(meta: Metadata) -> list[Op]:
    if meta.geometry.corrections:
        meta.check_in_place(LensProfile.name)
    return [correction.build(meta.shape) for correction in meta.geometry.corrections]


def _found_lens(plan: Plan, shot: lensfun.Shot) -> str | None:
    """The lens that the EXIF names beyond doubt, if the frame is as that lens drew it."""
    geometry = plan.meta.geometry
    # A LinearRaw file, or one that isp made, may have had its corrections already.
    processed = not plan.source.cfa or plan.meta.capture.exif.get(Base.Software) == SOFTWARE
    if processed or geometry.corrections or geometry.reframed or geometry.pixel_aspect != 1:
        return None
    if plan.pixels is None or not shot.focal_length or not lensfun.is_installed():
        return None
    names = lensfun.candidates(shot)
    if len(names) > 1:
        plan.notice(f"the lens is not corrected: set lens_profile.lens to one of {_listed(names)}")
    return names[0] if len(names) == 1 else None


def _listed(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
