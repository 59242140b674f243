"""Takes quantised tensors as checkpoints store them. No value changes, and nothing is quantised again."""

import json
import math
from typing import Any

import torch
from torch import Tensor

from ..weights.bits import join_nibbles, split_nibbles
from ..weights.codecs.tables import NF4
from ..weights.formats import FORMATS, GGML_FORMATS, GROUPS, K_MULTIPLE
from ..weights.quantized import Quantized, stack
from .groups import for_narrow_groups, group_of, in_narrow_groups, narrowed
from .scales import check_finite, in_float16

_AWQ_PLACES = [0, 4, 1, 5, 2, 6, 3, 7]  # the nibble that holds each of a word's columns


def from_gptq(
    qweight: Tensor,
    qzeros: Tensor,
    scales: Tensor,
    g_idx: Tensor | None = None,
    *,
    group_size: int | None = None,
    sym: bool | None = None,
    desc_act: bool | None = None,
    v2: bool = False,
) -> Quantized:
    """Loads 4-bit GPTQ. The options are those of `quantization_config`; left out, the tensors decide them.

    `v2` is for checkpoint_format "gptq_v2", whose zero points are stored as they are and not less one.
    """
    words, n = _expect("qweight", qweight, torch.int32, None, None)
    k = 8 * words
    (groups, _) = _expect("scales", scales, scales.dtype, None, n)
    _expect("qzeros", qzeros, torch.int32, groups, math.ceil(n / 8))
    group = _group(k, groups, group_size)
    qzeros, scales = (for_narrow_groups(tensor, 0, group, k) for tensor in (qzeros, scales))
    g_idx, group = in_narrow_groups(g_idx, group), narrowed(group)
    attributes: dict[str, Any] = {"format": "int4", **({"group": group} if group else {})}
    tensors = {"weight": qweight, "scales": in_float16(scales)}

    # Eight zero points of 8, as a word holds them. Unpacking them to see that would take much of a load's time.
    all_eights = -0x77777778 if v2 else 0x77777777
    if sym is False or not (qzeros == all_eights).all():
        less_one = _zero_points_less_one(qzeros, n, v2)
        symmetric = bool((less_one == 7).all())
        if sym and not symmetric:
            raise ValueError(f"sym is true, but not every zero point is 8: is v2={v2} right?")
        if not symmetric or sym is False:
            attributes["zeros"] = True
            tensors["zero_points"] = join_nibbles(less_one, torch.int32)

    return in_order_of(Quantized(n, k, attributes, tensors), g_idx, desc_act)


def _zero_points_less_one(qzeros: Tensor, n: int, v2: bool) -> Tensor:
    if not v2:
        # The first format takes one from each nibble by one subtraction, so a zero point of 0 borrows from the next.
        qzeros = (qzeros.long() + 0x11111111).int()
    return (split_nibbles(qzeros)[:, :n] - 1) & 15


def in_order_of(weight: Quantized, g_idx: Tensor | None, desc_act: bool | None) -> Quantized:
    """Adds act-order, if `g_idx` scatters the groups or `desc_act` says that it may."""
    k = weight.k
    group = weight.attributes.get("group")
    # On the host, where these few numbers need none of the card's kernels loaded.
    in_order = torch.arange(k, dtype=torch.int32, device="cpu") // (group or k)
    g_idx = in_order if g_idx is None else g_idx.to(in_order)
    _expect("g_idx", g_idx, torch.int32, k)
    if torch.equal(g_idx, in_order) and not (desc_act and group):
        return weight
    if not torch.equal(g_idx.sort().values, in_order):
        raise ValueError(f"g_idx must give each group {group or k} columns; a shard of an act-order weight along k does not")
    tensors = {**weight.tensors, "g_idx": g_idx.to(weight.tensors["scales"].device)}
    return Quantized(weight.n, k, {**weight.attributes, "act_order": True}, tensors)


def _group(k: int, groups: int, stated: int | None) -> int:
    fitting = [g for g in (0, *reversed(GROUPS)) if math.ceil(k / (g or k)) == groups]
    if stated in fitting:
        return stated
    if fitting and (stated is None or (groups == 1 and not 0 < stated < k)):
        return fitting[0]
    wide = stated or group_of(k, groups, None)
    if narrowed(wide) in GROUPS and math.ceil(k / wide) == groups:
        return wide
    raise ValueError(
        f"{groups} rows of scales for k = {k}, with group_size {stated}: groups must be multiples of 32, or a whole row"
    )


def from_awq(qweight: Tensor, qzeros: Tensor, scales: Tensor, *, group_size: int | None = None) -> Quantized:
    """Loads 4-bit AWQ of the GEMM version, as `int4` with `zeros`."""
    k, words = _expect("qweight", qweight, torch.int32, None, None)
    groups, _ = _expect("scales", scales, scales.dtype, None, 8 * words)
    _expect("qzeros", qzeros, torch.int32, groups, words)
    if k % 8:
        raise ValueError(f"k must be a multiple of 32, and {k} is not")
    zeros = join_nibbles(_awq_columns(qzeros), torch.int32)
    return from_gptq(_along_k(qweight), zeros, scales, group_size=group_size, sym=False, v2=True)


def _along_k(words: Tensor) -> Tensor:
    """Turns AWQ's words, each of eight columns, into GPTQ's, each of eight rows. It never unpacks the whole weight."""
    rows = words.unflatten(0, (-1, 8))
    turned = words.new_zeros(len(rows), words.shape[1], 8)
    if not words.is_meta:
        shifts = 4 * torch.tensor(_AWQ_PLACES, dtype=torch.int32, device=words.device)
        for row in range(8):
            turned |= (rows[:, row, :, None] >> shifts).bitwise_and_(15).bitwise_left_shift_(4 * row)
    return turned.flatten(1)


def _awq_columns(words: Tensor) -> Tensor:
    return split_nibbles(words).unflatten(-1, (-1, 8))[..., _AWQ_PLACES].flatten(-2)


def from_bitsandbytes(
    weight: Tensor,
    absmax: Tensor,
    quant_map: Tensor,
    quant_state: Tensor,
    nested_absmax: Tensor | None = None,
    nested_quant_map: Tensor | None = None,
) -> Quantized:
    """Loads a 4-bit bitsandbytes weight: its "nf4" as `nf4`, and its "fp4" as `table4`.

    The arguments are the state dict's `weight` and `weight.*`; `quant_state` is `weight.quant_state.bitsandbytes__*`.
    """
    try:
        state = json.loads(bytes(quant_state.tolist()))
        (n, k) = state["shape"]
        block = state["blocksize"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"quant_state is not that of a bitsandbytes matrix: {error!r}") from error
    # Blocks run over the flattened weight. Groups that divide both a block and a row lie within one of each.
    group = math.gcd(block, k, 128)
    blocks = math.ceil(n * k / block)
    if k % 2 or (group < K_MULTIPLE and k % K_MULTIPLE == 0):  # no kernel takes another k, but it still has its values
        raise ValueError(f"k must be even and the block size a multiple of 32, not {k} and {block}")
    if "nested_blocksize" in state:
        if nested_absmax is None or nested_quant_map is None:
            raise ValueError("this weight is doubly quantised, and needs nested_absmax and nested_quant_map")
        _expect("absmax", absmax, torch.uint8, blocks)
        _expect("nested_absmax", nested_absmax, nested_absmax.dtype, math.ceil(blocks / state["nested_blocksize"]))
        _expect("nested_quant_map", nested_quant_map, nested_quant_map.dtype, 256)
        outer = nested_absmax.float().repeat_interleave(state["nested_blocksize"])[:blocks]
        absmax = nested_quant_map.float()[absmax.int()] * outer + state["nested_offset"]
    _expect("absmax", absmax, torch.float32, blocks)
    _expect("quant_map", quant_map, torch.float32, 16)
    check_finite("absmax", absmax)
    check_finite("quant_map", quant_map)
    pairs = weight.flatten().view(torch.uint8)
    _expect("weight, as bytes,", pairs, torch.uint8, n * k // 2)
    is_nf4 = torch.allclose(quant_map.cpu(), torch.tensor(NF4, dtype=torch.float32))
    attributes = (
        {"format": "nf4", "group": group} if is_nf4 else {"format": "table4", "group": group, "table": quant_map.tolist()}
    )
    scales = absmax.repeat_interleave(block // group)[: n * k // group].view(n, -1)
    return Quantized(n, k, attributes, {"weight": pairs.view(n, -1), "scales": scales, "table_values": quant_map})


def from_mxfp4(blocks: Tensor, scales: Tensor) -> Quantized:
    """Loads blocks[n, k / 32, 16] and scales[n, k / 32], or a stack of experts, as gpt-oss stores them."""
    if blocks.dim() == 4:
        _expect("scales", scales, scales.dtype, *blocks.shape[:3])
        return stack([from_mxfp4(*expert) for expert in zip(blocks, scales, strict=True)])
    n, groups, _ = _expect("blocks", blocks, torch.uint8, None, None, 16)
    _expect("scales", scales, torch.uint8, n, groups)
    if (scales == 255).any():
        raise ValueError("scales has NaNs")
    return Quantized(n, 32 * groups, {"format": "mxfp4"}, {"weight": blocks.flatten(1), "scales": scales})


def from_nvfp4(
    weight: Tensor, weight_scale: Tensor, *, weight_scale_2: Tensor | None = None, weight_global_scale: Tensor | None = None
) -> Quantized:
    """Loads NVFP4 with ModelOpt's `weight_scale_2`, or compressed-tensors' `weight_global_scale`, which is its inverse."""
    given = [scale for scale in (weight_scale_2, weight_global_scale) if scale is not None]
    if len(given) != 1 or given[0].numel() != 1:
        raise ValueError("give one number, as either weight_scale_2 or weight_global_scale")
    overall = given[0].float().view(1)
    if weight_scale_2 is None:
        overall = 1 / overall
    if not (overall.isfinite() and overall > 0):
        name = "weight_global_scale" if weight_scale_2 is None else "weight_scale_2"
        raise ValueError(f"{name} is {given[0].item()}, and must be positive and finite")
    n, pairs = _expect("weight", weight, torch.uint8, None, None)
    if weight_scale.dtype == torch.float8_e4m3fn:
        weight_scale = weight_scale.view(torch.uint8)
    _expect("weight_scale", weight_scale, torch.uint8, n, pairs // 8)
    if (weight_scale > 126).any():
        raise ValueError("weight_scale has negative numbers or NaNs")
    tensors = {"weight": weight, "scales": weight_scale, "global_scale": overall}
    return Quantized(n, 2 * pairs, {"format": "nvfp4"}, tensors)


def from_ggml(data: Any, format: str) -> Quantized:
    """Loads Q4_0, Q8_0 or MXFP4 blocks as a GGUF reader gives them: bytes[n, bytes in a row], or a stack of experts.

    `data` is a tensor or a numpy array.
    """
    if not isinstance(data, Tensor):
        data = torch.tensor(data)  # a copy, since a reader's array is mapped read-only from its file
    format = format.lower()
    if format not in GGML_FORMATS:
        raise ValueError(f"ggml type {format!r} is not one of {', '.join(GGML_FORMATS)}")
    if data.dim() == 3:
        return stack([from_ggml(expert, format) for expert in data])
    n, row = _expect("data", data, torch.uint8, None, None)
    size = FORMATS[format].ggml_block_bytes
    if row % size:
        raise ValueError(f"a row of {row} bytes is not made of {format}'s blocks of {size}")
    if format == "mxfp4":  # the kernels take Hugging Face's layout of it
        blocks = data.unflatten(1, (-1, size))
        return from_mxfp4(join_nibbles(torch.cat([blocks[..., 1:] & 15, blocks[..., 1:] >> 4], -1), torch.uint8), blocks[..., 0])
    check_finite("a block's scale", data.unflatten(1, (-1, size))[..., :2].contiguous().view(torch.float16))
    return Quantized(n, row // size * 32, {"format": format}, {"weight": data})


def _expect(name: str, tensor: Tensor, dtype: torch.dtype, *shape: int | None) -> tuple[int, ...]:
    if tensor.dtype != dtype:
        raise TypeError(f"{name} is {tensor.dtype}, and must be {dtype}")
    if tensor.dim() != len(shape) or any(want not in (None, got) for want, got in zip(shape, tensor.shape, strict=True)):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} has shape {list(tensor.shape)}, and must have [{wanted}]")
    return tuple(tensor.shape)
