"""An engine's message can quote any row that it read, so often only part is passed on."""

import re

from assay.sql.engines.base import EngineError
from assay.sql.errors import QueryFailed
from assay.sql.row_security.splicing import RESERVED

_OWN_ALIAS = re.compile(rf"{RESERVED}\w+\.")


def without_values(error: QueryFailed) -> str:
    if isinstance(error, EngineError) and error.before_any_row:
        return _OWN_ALIAS.sub("", error.message)
    kind = f" ({error.kind})" if isinstance(error, EngineError) and error.kind else ""
    return f"The query failed{kind}. Its message is withheld, since it may quote a row."
