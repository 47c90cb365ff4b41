"""Reads a model and its tensors with ONNX's own library."""

import os
from pathlib import Path

import numpy
import onnx
from google.protobuf.message import DecodeError, Message

from tenon._native import CompileError
from tenon.errors import UnsupportedError
from tenon.onnx import dtypes

Source = onnx.ModelProto | bytes | str | os.PathLike[str]

#: Older models go through ONNX's version converter.
_OLDEST_OPSET = 11


def get_domain(holder: onnx.NodeProto | onnx.FunctionProto | onnx.OperatorSetIdProto) -> str:
    return "" if holder.domain == "ai.onnx" else holder.domain


def get_opsets(holder: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {get_domain(each): each.version for each in holder.opset_import}


def _is_outdated(node: onnx.NodeProto, opset: int) -> bool:
    if get_domain(node) or not onnx.defs.has(node.op_type, _OLDEST_OPSET):
        return False
    return onnx.defs.get_schema(node.op_type, _OLDEST_OPSET).since_version > opset


def _has_only_text(message: Message) -> bool:
    """Protobuf gives bytes for a string that is not UTF-8."""
    for field in message.DESCRIPTOR.fields:
        if field.type not in (field.TYPE_STRING, field.TYPE_MESSAGE):
            continue
        if field.is_repeated or message.HasField(field.name):
            content = getattr(message, field.name)
            for each in content if field.is_repeated else [content]:
                if not (_has_only_text(each) if field.message_type else isinstance(each, str)):
                    return False
    return True


class ModelFile:
    def __init__(self, source: Source) -> None:
        #: Where its external data is, which only a path tells.
        self._folder: Path | None = None
        self.name = "the model"
        if isinstance(source, str | os.PathLike):
            self._folder, self.name = Path(source).absolute().parent, os.fspath(source)
            source = Path(source).read_bytes()
        try:
            model = onnx.load_model_from_string(source) if isinstance(source, bytes) else source
        except DecodeError as error:
            raise self._complain(f"it is damaged, or is no ONNX model ({error})") from None
        if not model.graph.output or not model.opset_import:
            raise self._complain("it is damaged, or is no ONNX model (it has no outputs or opset)")
        if not _has_only_text(model):
            raise self._complain("it is damaged (it has a name that is not UTF-8)")
        self.model = self._upgrade(model)

    def _complain(self, message: str) -> CompileError:
        return CompileError(f"{self.name}: error: {message}")

    def _upgrade(self, model: onnx.ModelProto) -> onnx.ModelProto:
        opset = get_opsets(model).get("", _OLDEST_OPSET)
        if opset >= _OLDEST_OPSET or not any(_is_outdated(x, opset) for x in model.graph.node):
            return model
        try:
            # The converter drops the batch of this op, from the model's inputs too.
            if opset < 9 and any(node.op_type == "Scan" for node in model.graph.node):
                raise RuntimeError("its Scan has a batch")
            return onnx.version_converter.convert_version(model, _OLDEST_OPSET)
        except (RuntimeError, onnx.version_converter.ConvertError) as error:
            message = f"{self.name}: ONNX's converter cannot upgrade it from opset {opset}: {error}"
            raise UnsupportedError(message) from None

    def read(self, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> dtypes.Array:
        if isinstance(tensor, onnx.SparseTensorProto):
            values, places = self.read(tensor.values), self.read(tensor.indices)
            dense = numpy.zeros(tuple(tensor.dims), values.dtype)
            (dense if places.ndim == 2 else dense.reshape(-1))[*numpy.atleast_2d(places.T)] = values
            return dense
        if self._folder is None and onnx.external_data_helper.uses_external_data(tensor):
            raise self._complain(f"{tensor.name!r} has external data, so load it by its path")
        try:
            dtypes.from_onnx(tensor.data_type)
            # This refuses a path that leaves the folder.
            return onnx.numpy_helper.to_array(tensor, os.fspath(self._folder or ""))
        except (onnx.checker.ValidationError, KeyError, OSError, TypeError, ValueError) as error:
            raise self._complain(f"cannot read the data of {tensor.name!r}: {error}") from None
