"""Pretends that this machine has a CUDA device, for the faults that need no real one to show.

Every tensor really lives on the CPU, and a mark on its storage says that it is on the "GPU". As on
a real one, mixing the two or asking for a NumPy array fails, and products are rounded to TF32.
"""

import collections

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
PRODUCTS = {functional.linear, torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.bmm}
MAY_MIX = {Tensor.copy_, Tensor.data.__set__, torch._has_compatible_shallow_copy_type}
INDEXING = {Tensor.__getitem__, Tensor.__setitem__}


def tensors_in(value):
    leaves = (each for each in tree_leaves(value) if isinstance(each, Tensor))
    return [each for each in leaves if not torch.nn.parameter.is_lazy(each)]


def is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def placed(result, on_gpu):
    for tensor in tensors_in(result):
        tensor.untyped_storage().is_on_gpu = on_gpu
    return result


def as_tf32(value):
    """With ten bits of mantissa. Gradients pass straight through."""
    if not isinstance(value, Tensor) or value.dtype != torch.float32:
        return value
    mantissa, exponent = torch.frexp(value.detach())
    return value + (torch.ldexp((mantissa * 2048).round() / 2048, exponent) - value.detach())


class StandInGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        #: How many products were taken, by (is on the GPU, has gradients turned on).
        self.products = collections.Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self.move(function, *args, **kwargs)
        given = tensors_in((args, kwargs))
        on_gpu = any(map(is_on_gpu, given))
        if function in PRODUCTS:
            self.products[on_gpu, torch.is_grad_enabled()] += 1
            args = tuple(map(as_tf32, args)) if on_gpu else args
        if kwargs.get("device") is not None:
            wanted = torch.device(kwargs["device"]).type == "cuda"
            result = function(*args, **kwargs | {"device": "cpu"})
            return placed(result.clone(), wanted) if wanted or on_gpu else result
        if not on_gpu or function in MAY_MIX:
            return function(*args, **kwargs)
        if function == Tensor.device.__get__:
            return CUDA
        if function in (Tensor.numpy, Tensor.__array__):
            raise TypeError("can't convert a cuda tensor to NumPy")
        # An index may be on the CPU, and so may a single number.
        operands = tensors_in((args[0], *args[2:])) if function in INDEXING else given
        if any(each.ndim and not is_on_gpu(each) for each in operands):
            raise RuntimeError(f"expected all tensors to be on the same device, in {function}")
        result = function(*args, **kwargs)
        is_in_place = args and result is args[0]
        return result if is_in_place else placed(result, True)

    def move(self, function, tensor, *args, copy=False, **kwargs):
        if torch.nn.parameter.is_lazy(tensor):
            return tensor
        wanted, dtype = {Tensor.cpu: False, Tensor.cuda: True}.get(function), tensor.dtype
        for each in (*args, *kwargs.values()):
            if isinstance(each, Tensor):
                wanted, dtype = is_on_gpu(each), each.dtype
            elif isinstance(each, torch.dtype):
                dtype = each
            elif isinstance(each, str | torch.device):
                wanted = torch.device(each).type == "cuda"
        wanted = is_on_gpu(tensor) if wanted is None else wanted
        return placed(tensor.to(dtype, copy=copy or wanted != is_on_gpu(tensor)), wanted)
