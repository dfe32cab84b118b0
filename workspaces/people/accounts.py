"""Staff accounts."""

import re

from django.contrib.auth.models import User

from assay.errors import InvalidInput


def is_valid_username(username: str) -> bool:
    return bool(re.fullmatch(r"[\w.@+-]{1,150}", username))


def account_for(username: str) -> User:
    """The account of this name. A new one has no password: it signs in by single sign-on."""
    if not is_valid_username(username):
        raise InvalidInput("A username has up to 150 letters, digits and the marks @ . + - _")
    user, created = User.objects.get_or_create(username=username, defaults={"is_staff": True})
    if created:
        user.set_unusable_password()
        user.save()
    return user


def has_superuser() -> bool:
    return User.objects.filter(is_superuser=True, is_active=True).exists()
