"""Users' files, to and from the numerics' types. Everything here takes or gives bytes, never a path."""

from scalebank.files.exports import export_parameters
from scalebank.files.items import read_items
from scalebank.files.notices import Notices
from scalebank.files.parameters import ParameterFile, examine_parameters, forms_in, read_parameters
from scalebank.files.responses import Reading, examine_responses, ratings_lacking_zero, read_responses
from scalebank.files.stated import assumed_ratings
from scalebank.files.writing import Download, frame_of, write_csv, write_responses, write_scores

__all__ = [
    "Download",
    "Notices",
    "ParameterFile",
    "Reading",
    "assumed_ratings",
    "examine_parameters",
    "examine_responses",
    "export_parameters",
    "forms_in",
    "frame_of",
    "ratings_lacking_zero",
    "read_items",
    "read_parameters",
    "read_responses",
    "write_csv",
    "write_responses",
    "write_scores",
]
