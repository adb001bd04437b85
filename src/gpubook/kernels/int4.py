"""How 4-bit weights are packed, and how a kernel unpacks them.

Each group of neighbouring weights in a row shares a scale. A weight is scale × (code − 8), with a
code from 0 to 15, and eight codes fill an int32 word. The group's first eighth lies in the lowest
four bits of its words, the second eighth in the next four, and so on. The same four bits of
neighbouring words therefore meet neighbouring values of x, which one wide load can fetch.
"""

import triton
import triton.language as tl

from .types import Block, Int

FLOAT_BITS = 150 << 23  # the float32 2²³, in which the last bit is worth exactly 1


@triton.jit
def unpack(words: Block, float_bits: Int, EIGHTH: tl.constexpr) -> Block:
    """One of each word's eight codes, less 8, as a float32, with no integer-to-float conversion.

    Put the code into the fraction of a power of two, chosen so that the code's last bit is worth 1.
    That float is the power plus the code, and one subtraction leaves code − 8.
    """
    SHIFT: tl.constexpr = 4 * (EIGHTH % 4)  # a fraction has 23 bits, so take half a word at a time
    code = (words >> (16 * (EIGHTH // 4))) & (15 << SHIFT)
    power = float_bits - (SHIFT << 23)  # the bits of 2 ** (23 − SHIFT)
    return (code | power).to(tl.float32, bitcast=True) - (2.0 ** (23 - SHIFT) + 8)
