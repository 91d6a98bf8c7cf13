"""The training steps in eager PyTorch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

import harness
from harness import Case, Inputs


def training_step(
    logits: Callable[[Tensor, Sequence[Tensor]], Tensor], inputs: Sequence[Tensor]
) -> Case:
    x, labels, *parameters = inputs
    labels = labels.long()
    optimizer = torch.optim.Adam(
        [parameter.requires_grad_() for parameter in parameters],
        lr=harness.ADAM_RATE,
        betas=(harness.ADAM_BETA1, harness.ADAM_BETA2),
        eps=harness.ADAM_EPSILON,
        fused=True,
    )

    def step() -> float:
        optimizer.zero_grad()
        loss = functional.cross_entropy(logits(x, parameters), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return harness.training_case(step)


def mlp(x: Tensor, p: Sequence[Tensor]) -> Tensor:
    return torch.addmm(p[3], torch.addmm(p[1], x, p[0]).relu_(), p[2])


def cnn(x: Tensor, p: Sequence[Tensor]) -> Tensor:
    for filters, bias in (p[0:2], p[2:4]):
        x = functional.max_pool2d(functional.conv2d(x, filters, bias, padding=1).relu_(), 2)
    return torch.addmm(p[5], x.permute(0, 2, 3, 1).flatten(1), p[4])


def mlp_step(inputs: Inputs) -> Case:
    return training_step(mlp, [torch.tensor(array) for array in inputs])


def cnn_step(inputs: Inputs) -> Case:
    def channels_last(tensor: Tensor, *axes: int) -> Tensor:
        return tensor.permute(axes).clone(memory_format=torch.channels_last)

    x, labels, w1, b1, w2, b2, w3, b3 = (torch.tensor(array) for array in inputs)
    x = channels_last(x, 0, 3, 1, 2)
    w1, w2 = (channels_last(filters, 3, 2, 0, 1) for filters in (w1, w2))
    return training_step(cnn, [x, labels, w1, b1, w2, b2, w3, b3])


if __name__ == "__main__":
    harness.serve(
        harness.Side(
            "PyTorch",
            f"{torch.__version__}, eager, with channels-last convolutions and the fused Adam",
            torch.set_num_threads,
            {"mlp_step": mlp_step, "cnn_step": cnn_step},
        )
    )
