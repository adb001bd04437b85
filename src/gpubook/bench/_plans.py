"""Every plan that cuDNN offers for a graph, so that the fastest can be the peer."""

from collections.abc import Sequence
from functools import partial

import cudnn
import torch

from gpubook.bench._case import Settings
from gpubook.graphs.calls import Call, buffers, declare, handle


def every_plan(call: Call) -> Settings:
    """Return a function for each plan that builds. It returns the output, or the several."""
    graph = declare(call)
    graph.validate()
    graph.build_operation_graph()
    graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.B, cudnn.heur_mode.FALLBACK])
    graph.check_support()
    indices: dict[str, int] = {}
    for index in range(graph.get_execution_plan_count()):
        name = graph.get_plan_name_at_index(index)
        if name not in indices:  # the heuristics overlap
            try:
                graph.build_plan_at_index(index)
            except (cudnn.cudnnGraphNotSupportedError, RuntimeError):
                continue
            indices[name] = index

    device = call.outputs[0].device
    size = max((graph.get_workspace_size_plan_at_index(i) for i in indices.values()), default=0)
    workspace = torch.empty(size + 1, dtype=torch.uint8, device=device)

    def execute(index: int, own: Call) -> torch.Tensor | Sequence[torch.Tensor]:
        graph.execute_plan_at_index(buffers(own), workspace, index, handle=handle(device))
        return own.outputs[0] if len(own.outputs) == 1 else own.outputs

    def poisoned() -> Call:  # so that no plan passes the check on another's result
        return call._replace(outputs=[torch.full_like(x, torch.nan) for x in call.outputs])

    return {name: partial(execute, index, poisoned()) for name, index in indices.items()}
