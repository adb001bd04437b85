"""The diagrams of the installation page."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, PAPER, dark, tint


def layers() -> Canvas:
    c = Canvas(
        400,
        "Two Python environments stand on one driver. In each, the frontend is a package of its "
        "own, and PyTorch brings the cuDNN backend and the CUDA libraries. The cu13 set has "
        "frontend 1.35.1, backend 9.19 and CUDA 13.0, and needs driver 580. The cu12 set has "
        "frontend 1.23, backend 9.10.2 and CUDA 12.8, and needs driver 525.",
    )
    sets = (
        (176, GREEN, "cu13", "1.35.1", "2.11", "9.19", "13.0", 580),
        (406, BLUE, "cu12", "1.23", "2.10", "9.10.2", "12.8", 525),
    )
    for x, colour, name, frontend, torch, backend, cuda, driver in sets:
        middle = x + 110
        c.box(x, 12, 220, 262, fill=tint(colour, 0.08), stroke=colour, radius=8)
        c.text(middle, 32, f"a {name} environment", bold=True, colour=dark(colour))
        c.box(x + 22, 52, 176, 36, f"cuDNN frontend {frontend}", fill=PAPER, radius=6, size=14)
        c.box(x + 10, 112, 200, 152, fill=tint(colour, 0.25), stroke=colour, radius=6)
        c.text(x + 22, 129, f"torch {torch}", size=15, anchor="start", bold=True)
        c.box(x + 22, 146, 176, 36, f"cuDNN backend {backend}", fill=PAPER, radius=6, size=14)
        c.box(x + 22, 204, 176, 50, fill=PAPER, radius=6)
        c.text(middle, 229, f"CUDA {cuda}: runtime,\ncuBLAS, NVRTC", size=14)
        for top, bottom in ((88, 146), (182, 204), (254, 308)):
            c.arrow((middle + 20, top), (middle + 20, bottom))
        c.text(middle + 10, 291, f"needs {driver} or newer", size=14, colour=MUTED, anchor="end")
    c.box(176, 308, 450, 36, "NVIDIA driver", fill=tint(ORANGE), stroke=ORANGE, radius=6)
    c.box(176, 352, 450, 36, "GPU", radius=6)
    for top, bottom, words in (
        (52, 88, "you ask pip\nfor this"),
        (112, 264, "and for torch,\nwhich brings\nthe other two"),
        (308, 344, "one for the whole\ncomputer"),
    ):
        c.bracket((166, bottom), (166, top), words)
    return c


def which_set() -> Canvas:
    c = Canvas(
        322,
        "A table of cards against driver versions. With driver 580 or newer every card from the "
        "T4 on takes the cu13 set. Drivers 525 to 579 take cu12, as does a V100 on any of them. "
        "An RTX 50 needs driver 570. Older drivers leave only the cpu set.",
    )
    cards = (
        ("V100", "7.0"),
        ("T4, RTX 20", "7.5"),
        ("A100, L4, H100,\nRTX 30 and 40", "8.0 to 9.0"),
        ("B200, RTX 50", "10.0, 12.0"),
    )
    chosen = (
        ("cpu", "cu12", "cu12", "cu12"),
        ("cpu", "cu12", "cu12", "cu13"),
        ("cpu", "cu12", "cu12", "cu13"),
        ("", "", "cu12", "cu13"),
    )
    fills = {"": PAPER, "cpu": FAINT, "cu12": tint(BLUE), "cu13": tint(GREEN, 0.4)}
    grid = c.grid(
        236,
        70,
        4,
        4,
        (96, 52),
        fill=lambda row, column: fills[chosen[row][column]],
        label=lambda row, column: chosen[row][column],
        size=16,
    )
    c.text(grid.middle[0], 22, "your driver", bold=True)
    c.text(14, 22, "your card", bold=True, anchor="start")
    c.text(182, 42, "compute\ncapability", size=14, colour=MUTED)
    for column, drivers in enumerate(("before 525", "525 to 569", "570 to 579", "580 on")):
        c.text(grid.centre(0, column)[0], 52, drivers, size=15)
    for row, (names, capability) in enumerate(cards):
        y = grid.centre(row, 0)[1]
        c.text(14, y, names, size=15, anchor="start")
        c.text(182, y, capability, size=15, colour=MUTED)
    c.text(*grid.centre(3, 0.5), "the driver is older\nthan the card", size=14, colour=MUTED)
    x, y = grid.centre(1.5, 0.5)
    corners = ((x, y + 52), (x, y), (grid.right, y), (grid.right, grid.bottom))
    c.line(
        *corners,
        (x + 96, grid.bottom),
        (x + 96, y + 52),
        (x, y + 52),
        colour=dark(ORANGE),
        thickness=3,
    )
    c.text(grid.right, 300, "cuDNN's attention runs here", colour=dark(ORANGE), anchor="end")
    return c
