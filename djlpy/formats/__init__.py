"""File codecs on NumPy arrays: atomic writes, model files, and the Deep Java Library's formats."""

from djlpy.formats.files import StrPath, atomic_write, check_writable, file_errors, open_file
from djlpy.formats.lists import decode_list, encode_list, load_list, save_list
from djlpy.formats.model_file import ModelFile, save_model
from djlpy.formats.params import Params, read_params
from djlpy.formats.raw import Deferred

__all__ = [
    "Deferred",
    "ModelFile",
    "Params",
    "StrPath",
    "atomic_write",
    "check_writable",
    "decode_list",
    "encode_list",
    "file_errors",
    "load_list",
    "open_file",
    "read_params",
    "save_list",
    "save_model",
]
