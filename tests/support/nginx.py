"""A real nginx that ends TLS on loopback, in front of a node's pages."""

import datetime
import socket

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.processes import eventually, free_address, program

_CONFIG = """daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate tls.pem; ssl_certificate_key tls.pem;
        location / {{ proxy_pass http://127.0.0.1:{upstream}; {directives} }}
    }}
}}
"""


def _key_and_certificate(host):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    day, pem = datetime.timedelta(days=1), serialization.Encoding.PEM
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(pem, *plain) + certificate.public_bytes(pem)


class Nginx:
    """It serves `origin`, passes requests to the port `upstream`, and ends with the machine."""

    def __init__(self, machine, directives=""):
        port, self.upstream = (free_address().partition(":")[2] for _ in range(2))
        self.origin, self._port = f"https://localhost:{port}", int(port)
        (folder := machine.folder / f"nginx-{port}").mkdir()
        (folder / "tls.pem").write_bytes(_key_and_certificate("localhost"))
        config = _CONFIG.format(port=port, upstream=self.upstream, directives=directives)
        (folder / "nginx.conf").write_text(config)
        machine.spawn([program("nginx"), "-e", "stderr", "-p", str(folder), "-c", "nginx.conf"])
        eventually(self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
