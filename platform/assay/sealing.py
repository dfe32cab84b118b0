"""Encryption of the secrets that Assay stores."""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac

from assay.errors import Unavailable


def seal(secret: Any) -> str:
    return _cipher().encrypt(json.dumps(secret).encode()).decode()


def unseal(sealed: str) -> Any:
    try:
        return json.loads(_cipher().decrypt(sealed))
    except InvalidToken:
        raise Unavailable(
            "Stored secrets were encrypted with another key. Restore the file 'secret_key' in "
            "ASSAY_HOME, or set ASSAY_SECRET_KEY to the key that was in use.",
            code="wrong_secret_key",
        ) from None


def fingerprint(secret: Any) -> str:
    """Shows that a secret changed, and gives nothing to guess it by."""
    text = json.dumps(secret, sort_keys=True)
    return salted_hmac("assay.fingerprint", text, algorithm="sha256").hexdigest()


def _cipher() -> Fernet:
    key = salted_hmac("assay.sealing", "key", settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
