from typing import get_args

from django.utils.module_loading import import_string

from workspaces.hooks import Hook


def test_every_hook_names_a_function(settings):
    assert set(settings.ASSAY_HOOKS) == set(get_args(Hook))
    assert all(callable(import_string(path)) for path in settings.ASSAY_HOOKS.values())
