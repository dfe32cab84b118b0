import re
from datetime import timedelta

from django.utils import timezone

from tests.support.visitor import Visitor, refusal
from workspaces.accounts.tokens import issue_token, token_for


def test_a_token_is_shown_once_keeps_its_limits_and_can_be_revoked(cast, shop):
    tokens = Visitor(cast.vera, "tokens")
    made = tokens.load()(action="create", name="Portal", scope="host", workspace="shop", days=7)
    secret = re.search(r'id="new-token"[^>]* value="([^"]+)"', made.text)[1]
    assert "no-store" in made["Cache-Control"]
    token = token_for(secret)
    assert (token.user, token.scope, token.workspace) == (cast.vera, "host", shop)
    assert timedelta(days=6) < token.expires_at - timezone.now() <= timedelta(days=7)
    page = tokens.get().text
    assert "Portal" in page
    assert 'href="/api/v1/docs/"' in page
    assert secret not in page
    tokens.post(action="revoke", token=token.pk)
    assert token_for(secret) is None


def test_nobody_sees_or_revokes_the_token_of_another(cast):
    token, secret = issue_token(cast.olga, name="Nightly", by=cast.olga)
    tokens = Visitor(cast.sam, "tokens")
    assert "Nightly" not in tokens.get().text
    assert tokens.post(action="revoke", token=token.pk).status_code == 404
    assert "valid choice" in refusal(tokens.load()(action="create", name="x", workspace="shop"))
    assert token_for(secret) == token


def test_the_list_takes_as_many_queries_for_fifty_tokens_as_for_one(cast, shop):
    tokens = Visitor(cast.ed, "tokens")
    tokens.load()(action="create", name="Lasting", days=0)
    assert cast.ed.tokens.get().expires_at is None
    few = tokens.count_queries()
    for n in range(49):
        cast.ed.tokens.create(digest=n, workspace=shop)
    assert tokens.count_queries() == few
