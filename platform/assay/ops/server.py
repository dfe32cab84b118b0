"""Serves the screens with waitress."""

from contextlib import nullcontext

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.server import create_server

from assay.core import limits
from assay.core.errors import InvalidInput
from assay.ops.supervisor import Supervisor, until_signalled

DEFAULT_PORT = 8000
THREADS = 16


class Site:
    """Takes the port at once, so that a clash is found before any other work."""

    def __init__(self, host: str, port: int) -> None:
        if not 0 <= port < 2**16:
            raise InvalidInput("A port is a number from 0 to 65535.")
        try:
            self._server = create_server(
                get_wsgi_application(),
                host=host,
                port=port,
                threads=THREADS,
                ident="Assay",
                max_request_body_size=limits.REQUEST_BYTES,
                clear_untrusted_proxy_headers=False,  # ASSAY_TRUSTED_PROXIES decides that.
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InvalidInput(f"Cannot listen on {host}, port {port}: {cause}.") from None
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # No one can visit those.
        name = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(name)
        self.url = f"http://{name}:{getattr(self._server, 'effective_port', port)}/admin/"
        public = settings.ASSAY_PUBLIC_URL
        self.public_url = f"{public}/admin/" if public else self.url

    def serve(self, *, with_worker: bool) -> None:
        with Supervisor() if with_worker else nullcontext(), until_signalled():
            self._server.run()
