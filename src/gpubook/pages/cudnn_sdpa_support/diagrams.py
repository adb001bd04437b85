"""The diagram of the guide's SDPA support table."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import GREEN, INK, MUTED, RED, dark, tint


def sieve() -> Canvas:
    c = Canvas(
        300,
        "Three graphs travel through the steps of a build. One with head dimension 20 is stopped "
        "by the rules in validate. One that no engine can run is stopped when plans are sought. "
        "A supported one passes check_support. All three have their answer before anything is "
        "compiled.",
    )
    c.box(486, 64, 144, 176, fill=tint(GREEN, 0.1), stroke="none", radius=8)
    for x, call, question in (
        (190, "validate", "Does it obey\nthe rules?"),
        (350, "create_execution_plans\ncheck_support", "Will an engine take\nit on this GPU?"),
        (558, "build_plans", "Compile\nthe kernel."),
    ):
        c.text(x, 36, call, size=14, mono=True)
        c.text(x, 268, question, size=15, colour=MUTED)
    for x, gap in ((190, 130), (350, 184)):
        c.box(x - 4, 64, 8, gap - 64, fill=tint(INK, 0.5), stroke="none")
        c.box(x - 4, 228, 8, 12, fill=tint(INK, 0.5), stroke="none")
    for y, name, end, colour in (
        (100, "d = 20", 182, RED),
        (154, "no engine fits", 342, RED),
        (208, "d = 128", 468, GREEN),
    ):
        c.text(16, y - 16, name, size=15, anchor="start", colour=dark(colour))
        c.arrow((16, y), (end, y), colour=colour, thickness=3)
        if colour == RED:
            c.text(end - 24, y - 16, "no", size=15, colour=dark(RED), bold=True)
    c.line((472, 64), (472, 240), dashed=True)
    c.text(424, 192, "yes", size=15, colour=dark(GREEN), bold=True)
    c.text(558, 152, "the slow step:\nnot needed\nfor an answer", size=15, colour=MUTED)
    c.text(458, 130, "we stop here", size=14, colour=MUTED, rotate=-90)
    return c
