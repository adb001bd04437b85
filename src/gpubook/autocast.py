"""Follow `torch.autocast` as torch's own attention does."""

import torch


def autocast(tensor: torch.Tensor) -> torch.Tensor:
    """Cast a float to the type that autocast asks for on its device. float64 is left alone."""
    if not (isinstance(tensor, torch.Tensor) and (tensor.is_cuda or tensor.is_cpu)):
        return tensor  # for the caller's checks to refuse
    device = tensor.device.type
    eligible = tensor.is_floating_point() and tensor.dtype != torch.float64
    if eligible and torch.is_autocast_enabled(device):
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor
