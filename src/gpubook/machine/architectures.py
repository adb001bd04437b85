"""The one table of GPU architectures, and the features that the book asks of them by name."""

from dataclasses import dataclass
from enum import Flag, auto

Capability = tuple[int, int]


class Feature(Flag):
    NONE = 0
    BFLOAT16 = auto()  # with it come Tensor Cores that Triton uses, and cuDNN's attention and norms
    FP8 = auto()
    TMA = auto()  # the engine that copies whole tiles
    PDL = auto()  # programmatic dependent launch: a kernel starts while the one before ends
    BLOCK_SCALING = auto()  # Tensor Cores that take MXFP8 and FP4 with their scales
    WGMMA = auto()  # Hopper's Tensor Core instruction, which reads tiles from shared memory
    TCGEN05 = auto()  # the B200's, which also keeps its sums in tensor memory


@dataclass(frozen=True)
class Architecture:
    """A family of chips, with the figures of the one card that stands for it in the book."""

    capability: Capability
    card: str  # as a sentence names it
    shared_memory: int  # the most bytes that one block may ask for
    sms: int
    features: Feature


_ADA = Feature.BFLOAT16 | Feature.FP8
_HOPPER_ON = _ADA | Feature.TMA | Feature.PDL
_BLACKWELL = _HOPPER_ON | Feature.BLOCK_SCALING
_ONE_FAMILY_ONLY = Feature.WGMMA | Feature.TCGEN05

ARCHITECTURES = {
    "sm_75": Architecture((7, 5), "a T4", 65_536, 40, Feature.NONE),
    "sm_80": Architecture((8, 0), "an A100", 166_912, 108, Feature.BFLOAT16),
    "sm_89": Architecture((8, 9), "an L4", 101_376, 58, _ADA),
    "sm_90": Architecture((9, 0), "an H100", 232_448, 132, _HOPPER_ON | Feature.WGMMA),
    "sm_100": Architecture((10, 0), "a B200", 232_448, 148, _BLACKWELL | Feature.TCGEN05),
    "sm_120": Architecture((12, 0), "an RTX 5080", 101_376, 84, _BLACKWELL),
}


def features_of(capability: Capability) -> Feature:
    """A chip that is not listed has what the last one before it has, if later families keep it."""
    earlier = [row for row in ARCHITECTURES.values() if row.capability <= capability]
    if not earlier:
        return Feature.NONE
    same_family = earlier[-1].capability[0] == capability[0]
    return earlier[-1].features if same_family else earlier[-1].features & ~_ONE_FAMILY_ONLY


def having(features: Feature) -> list[Architecture]:
    """The listed architectures that have all of `features`, oldest first."""
    return [row for row in ARCHITECTURES.values() if features in row.features]


def first_with(features: Feature) -> str:
    """The compute capability that brought `features`, such as "8.9", for a message."""
    return "{}.{}".format(*having(features)[0].capability)
