"""The types of settings that hold a service's address."""

import re
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field


def _checked_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # Its message quotes the address, which may hold a password.
        is_usable = False
    if not is_usable:
        raise ValueError("an address starts with http:// or https:// and names a host")
    if "@" in parts.netloc:
        raise ValueError("an address holds no credentials; give them as a header or a key")
    return url


def _without_secret(url: str) -> str:
    for name, _ in parse_qsl(urlsplit(url).query):
        if re.search("key|token|secret|password|^(code|sig|signature|auth)$", name, re.IGNORECASE):
            raise ValueError(f"addresses are stored in the clear; send '{name}' as a header")
    return url


HttpAddress = Annotated[str, Field(max_length=2000), AfterValidator(_checked_address)]
PublicAddress = Annotated[HttpAddress, AfterValidator(_without_secret)]
