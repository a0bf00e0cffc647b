"""Where the server listens, and who may reach it there."""

import ipaddress
import re
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qa_lightning.errors import UserError

if TYPE_CHECKING:
    import uvicorn

    from qa_lightning.server.service import Service

TOKEN_VARIABLE = "QA_SERVE_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,}")
_MAX_CONNECTIONS = 512


@dataclass(frozen=True)
class Address:
    """It can't be made for an address beyond loopback without a token."""

    host: str
    port: int
    token: str | None

    def __post_init__(self) -> None:
        recipe = 'python -c "import secrets; print(secrets.token_urlsafe())"'
        if not self._ip.is_loopback and not self.token:
            raise UserError(
                f"Other machines can reach {self.host}, so it needs a token: set {TOKEN_VARIABLE} "
                f"or --token to a secret, such as the output of {recipe}."
            )
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise UserError(
                f"The token needs 16 or more ASCII characters and no spaces: try {recipe}."
            )

    @property
    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        try:
            return ipaddress.ip_address("127.0.0.1" if self.host == "localhost" else self.host)
        except ValueError:
            raise UserError(f"--host takes an IP address or localhost, not {self.host}.") from None

    @property
    def name(self) -> str:
        """As in a URL."""
        return f"[{self._ip}]" if self._ip.version == 6 else str(self._ip)

    @property
    def hosts(self) -> set[str] | None:
        """The names that a request may call the server by; None for any."""
        return {"localhost", "127.0.0.1", "[::1]", self.name} if self._ip.is_loopback else None

    def bind(self) -> socket.socket:
        family = socket.AF_INET6 if self._ip.version == 6 else socket.AF_INET
        try:
            listener = socket.create_server((str(self._ip), self.port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0].lower()
            raise UserError(
                f"Can't listen on {self.name}:{self.port} ({cause}): choose another --port."
            ) from None
        # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def make_server(service: "Service", address: Address) -> "uvicorn.Server":
    """Run it with the socket from `address.bind`."""
    import uvicorn

    from qa_lightning.server.app import make_app

    config = uvicorn.Config(
        make_app(service, address.hosts, address.token),
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)
