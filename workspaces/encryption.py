"""Encryption of the secrets that Assay stores."""

import base64
import hashlib
import json
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from assay.core.errors import Unavailable


def encrypt(secret: Any) -> str:
    return _cipher().encrypt(json.dumps(secret).encode()).decode()


def decrypt(encrypted: str) -> Any:
    try:
        return json.loads(_cipher().decrypt(encrypted))
    except InvalidToken:
        raise Unavailable(
            "Stored secrets were encrypted with another key. Restore the file 'secret_key' in "
            "ASSAY_HOME, or set ASSAY_SECRET_KEY to the key that was in use.",
            code="wrong_secret_key",
        ) from None


def fingerprint(secret: Any, *, key: str | None = None) -> str:
    """Shows that a secret changed, and gives nothing to guess it by. It changes with the key."""
    text = json.dumps(secret, sort_keys=True)
    return salted_hmac("assay.fingerprint", text, key, algorithm="sha256").hexdigest()


def digest(value: Any) -> str:
    """For what is no secret, and must outlast the key."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _cipher() -> MultiFernet:
    return _cipher_of(*filter(None, [settings.SECRET_KEY, settings.ASSAY_PREVIOUS_SECRET_KEY]))


@cache
def _cipher_of(*secrets: str) -> MultiFernet:
    keys = (salted_hmac("assay.sealing", "key", each, algorithm="sha256") for each in secrets)
    return MultiFernet(Fernet(base64.urlsafe_b64encode(key.digest())) for key in keys)
