"""Reads files of format 1, and converts them to today's records. Nothing else knows that format.

Such a file holds a graph of the first release's private records, as a JSON list in which each comes
after those that it holds. It has the training rows and what the search found, but no estimates. So
those are fitted again, and the tests hold them to the answers that the release gave.
"""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from mdlprior.api.format1 import density, regression
from mdlprior.api.supplied import Supplied
from mdlprior.results.fit import Fit
from mdlprior.storage.group import Group


def is_density(root: Group) -> bool:
    return "bases" in root


def read(root: Group, supplied: Supplied) -> Fit[Any, Any]:
    records = regression.records(supplied) | density.RECORDS
    content = root["state"].variables["archive"].values.tobytes()
    training, options, found = _decoded(content, records)
    return (density if is_density(root) else regression).converted(training, options, found)


def _decoded(content: bytes, records: dict[str, Callable[..., Any]]) -> Any:
    """Each record is built by the function of its name, which takes its fields as keywords."""
    built: list[Any] = []

    def value(plain: Any) -> Any:
        if isinstance(plain, list):
            return [value(item) for item in plain]
        return built[plain["node"]] if isinstance(plain, dict) else plain

    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        document = json.loads(archive["nodes"].tobytes())
        for name, fields in document["nodes"]:
            if name in ("array", "scalar"):  # Integers were narrowed, and `fields` is their type.
                array = archive[str(len(built))]
                array = array.astype(fields) if fields else array
                built.append(array if name == "array" else array[()])
            else:
                built.append(records[name](**{key: value(each) for key, each in fields.items()}))
    return value(document["root"])
