"""Matrix multiplication: a kernel for any card and any strides, and a faster one with TMA."""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from gpubook.machine.architectures import Feature

from .card import Card, card_of
from .inputs import check_same_device, check_same_dtype, check_tensor
from .types import Block, Descriptor, Int, Pointer

LONGEST_SIDE = 2**30  # tiles are counted in 32 bits; only their addresses take 64


@dataclass(frozen=True)
class Tiles:
    """A program owns an (m, n) tile of the product, and walks along K in steps of k."""

    m: int
    n: int
    k: int
    warps: int
    stages: int  # how many steps' inputs are in shared memory or on their way there
    tma: bool = False  # for the kernel that loads by TMA


@triton.jit
def place_tile(tile: Int, M: Int, N: Int, BM: tl.constexpr, BN: tl.constexpr) -> tuple[Int, Int]:
    """The first row and column of the product's tile number `tile`.

    Tiles are numbered down the columns of a band that is a few tiles high. Those that run at the
    same time then form a squarish patch, and find each other's rows of A and columns of B in L2.
    """
    BAND: tl.constexpr = 16
    band_tiles = BAND * tl.cdiv(N, BN)
    top = tile // band_tiles * BAND
    height = tl.minimum(tl.cdiv(M, BM) - top, BAND)  # the last band may be lower
    within = tile % band_tiles
    return (top + within % height) * BM, within // height * BN


@triton.jit
def matmul_kernel(
    a_ptr: Pointer, b_ptr: Pointer, out_ptr: Pointer, scale_a_ptr: Pointer, scale_b_ptr: Pointer,
    M: Int, N: Int, K: Int,
    a_stride_m: Int, a_stride_k: Int, b_stride_k: Int, b_stride_n: Int,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FP8_RUN: tl.constexpr,
) -> None:  # fmt: skip
    """One program computes one tile, through pointers, so any strides will do."""
    top, left = place_tile(tl.program_id(0), M, N, BM, BN)
    row = top + tl.arange(0, BM)[:, None]  # (BM, 1)
    col = left + tl.arange(0, BN)[None, :]  # (1, BN)
    k = tl.arange(0, BK)
    # An index times a stride can pass 2³¹, so one of the two is made 64 bits wide first.
    a_ptrs = a_ptr + row.to(tl.int64) * a_stride_m + k[None, :].to(tl.int64) * a_stride_k
    b_ptrs = b_ptr + k[:, None].to(tl.int64) * b_stride_k + col.to(tl.int64) * b_stride_n

    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        a = tl.load(a_ptrs, (row < M) & (k[None, :] < K - start), other=0.0)  # (BM, BK)
        b = tl.load(b_ptrs, (k[:, None] < K - start) & (col < N), other=0.0)  # (BK, BN)
        # Without "ieee", float32 inputs would be cut down to TF32.
        total = tl.dot(a, b, total, input_precision="ieee", max_num_imprecise_acc=FP8_RUN)
        a_ptrs += BK * tl.cast(a_stride_k, tl.int64)
        b_ptrs += BK * tl.cast(b_stride_k, tl.int64)

    total = apply_scales(total, scale_a_ptr, scale_b_ptr)
    tl.store(out_ptr + row.to(tl.int64) * N + col, total, (row < M) & (col < N))


@triton.jit
def matmul_tma_kernel(
    a_desc: Descriptor, b_desc: Descriptor, out_desc: Descriptor,
    scale_a_ptr: Pointer, scale_b_ptr: Pointer,
    M: Int, N: Int, K: Int,
    A_BY_COLUMNS: tl.constexpr, B_BY_COLUMNS: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FP8_RUN: tl.constexpr,
) -> None:  # fmt: skip
    """One program stays on each SM and takes tile after tile, while TMA moves the data.

    TMA works out the addresses and pads the edges with zeros, so there are no pointers or masks.
    """
    tiles = tl.cdiv(M, BM) * tl.cdiv(N, BN)
    # Flattening makes one pipeline of both loops: the next tile's loads start during this one.
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        top, left = place_tile(tile, M, N, BM, BN)
        total = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(K, BK)):
            k = step * BK
            a = a_desc.load([k, top]).T if A_BY_COLUMNS else a_desc.load([top, k])
            b = b_desc.load([left, k]).T if B_BY_COLUMNS else b_desc.load([k, left])
            total = tl.dot(a, b, total, max_num_imprecise_acc=FP8_RUN)
        total = apply_scales(total, scale_a_ptr, scale_b_ptr)
        store_in_halves(out_desc, top, left, total.to(out_desc.dtype))


@triton.jit
def store_in_halves(out_desc: Descriptor, top: Int, left: Int, tile: Block) -> None:
    """TMA stores from shared memory. Half a tile at a time leaves room there for one more stage."""
    HALF: tl.constexpr = tile.shape[1] // 2
    first, second = tile.reshape(tile.shape[0], 2, HALF).permute(0, 2, 1).split()
    out_desc.store([top, left], first)
    out_desc.store([top, left + HALF], second)


@triton.jit
def apply_scales(total: Block, scale_a_ptr: Pointer, scale_b_ptr: Pointer) -> Block:
    """FP8 inputs come with scales. For the others these are None, and this compiles to nothing."""
    if scale_a_ptr is not None:
        total *= tl.load(scale_a_ptr) * tl.load(scale_b_ptr)
    return total


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The product of a (M, K) and b (K, N), summed in float32 and returned in their dtype.

    float32 inputs are multiplied in full precision, never as TF32.
    """
    check_tensor("a", a, ("M", "K"))
    check_tensor("b", b, ("K", "N"))
    check_same_device(a=a, b=b)
    check_same_dtype(a=a, b=b)
    check_sides(a, b)
    out = a.new_empty(a.shape[0], b.shape[1])
    return launch(a, b, out, choose_tiles(tiles_for(card_of(a), a.dtype), a, b, out))


def tiles_for(card: Card, dtype: torch.dtype) -> list[Tiles]:
    """The tiles that suit this card and fit its shared memory, largest first."""
    if dtype == torch.float32 or not card.has(Feature.BFLOAT16):
        # No Tensor Cores here: each thread holds its operands in registers, so steps are short.
        return [Tiles(128, 64, 16, 8, 3), Tiles(32, 32, 16, 4, 3)]
    portable = [Tiles(128, 128, 32, 8, 4), Tiles(64, 64, 64, 4, 4), Tiles(16, 32, 128, 2, 4)]
    if card.has(Feature.WGMMA):
        return [Tiles(128, 256, 64, 8, 4, tma=True), Tiles(128, 128, 64, 8, 4, tma=True), *portable]
    if card.has(Feature.TCGEN05):
        return [Tiles(128, 256, 64, 8, 3, tma=True), Tiles(128, 128, 64, 8, 4, tma=True), *portable]
    if card.uses_tma:  # an RTX 50, with 99 KiB of shared memory
        return [Tiles(128, 128, 32, 8, 4, tma=True), *portable]
    return portable


def choose_tiles(
    candidates: list[Tiles], a: torch.Tensor, b: torch.Tensor, out: torch.Tensor
) -> Tiles:
    """Large tiles reuse their loads best, so take the largest that leaves few SMs without one."""
    M, N = out.shape
    for tiles in candidates:
        if tiles.tma and not all(map(suits_tma, (a, b, out))):
            continue
        mostly_inside = tiles.m < 2 * M and tiles.n < 2 * N
        if mostly_inside and count_tiles(out, tiles) >= 0.7 * card_of(out).sms:
            return tiles
    return candidates[-1]


def count_tiles(out: torch.Tensor, tiles: Tiles) -> int:
    return triton.cdiv(out.shape[0], tiles.m) * triton.cdiv(out.shape[1], tiles.n)


def check_sides(a: torch.Tensor, b: torch.Tensor) -> None:
    if a.shape[1] != b.shape[0]:
        raise ValueError(f"b must have a row for each of a's {a.shape[1]} columns, not {len(b)}.")
    for name, matrix in (("a", a), ("b", b)):
        if max(matrix.shape) > LONGEST_SIDE:
            raise ValueError(f"{name} is {tuple(matrix.shape)}, and a side may be at most 2**30.")


def launch(
    a: torch.Tensor,
    b: torch.Tensor,
    out: torch.Tensor,
    tiles: Tiles,
    scales: tuple[torch.Tensor, torch.Tensor] | tuple[None, None] = (None, None),
    fp8_run: int | None = None,
) -> torch.Tensor:
    """Fill `out`, which is contiguous, with the product.

    `fp8_run` is how many FP8 products Hopper may sum before it adds them to a float32 total.
    """
    (M, K), N = a.shape, b.shape[1]
    if 0 in (M, N, K):
        return out.zero_()
    programs = count_tiles(out, tiles)
    options = {"BM": tiles.m, "BN": tiles.n, "BK": tiles.k, "FP8_RUN": fp8_run}
    options |= {"num_warps": tiles.warps, "num_stages": tiles.stages}
    with torch.cuda.device_of(a):
        if tiles.tma:
            matmul_tma_kernel[(min(programs, card_of(a).sms),)](
                describe(a, tiles.m, tiles.k), describe(b, tiles.k, tiles.n),
                describe(out, tiles.m, tiles.n // 2), *scales, M, N, K,
                by_columns(a), by_columns(b), **options,
            )  # fmt: skip
        else:
            matmul_kernel[(programs,)](
                a, b, out, *scales, M, N, K, *a.stride(), *b.stride(), **options
            )
    return out


def by_columns(matrix: torch.Tensor) -> bool:
    return matrix.stride(1) != 1


def suits_tma(matrix: torch.Tensor) -> bool:
    """TMA reads rows that have no gaps, do not overlap, and start on multiples of 16 bytes."""
    rows = matrix.T if by_columns(matrix) else matrix
    aligned = rows.data_ptr() % 16 == 0 and rows.stride(0) * rows.itemsize % 16 == 0
    return aligned and rows.stride(1) == 1 and rows.stride(0) >= rows.shape[1]


def describe(matrix: torch.Tensor, height: int, width: int) -> TensorDescriptor:
    """Tell TMA about a matrix. One that is stored by columns is described as its transpose."""
    if by_columns(matrix):
        return TensorDescriptor.from_tensor(matrix.T, [width, height])
    return TensorDescriptor.from_tensor(matrix, [height, width])
