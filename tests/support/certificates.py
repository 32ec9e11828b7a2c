"""A certificate for a server on loopback."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def self_signed(folder, host="127.0.0.1"):
    """A file with the certificate, which is its own CA, and its key."""
    # OpenSSL looks a CA up by its name, and a process keeps those that it has loaded.
    name = x509.Name.from_rfc4514_string(f"CN={x509.random_serial_number()}")
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    day, address = timedelta(days=1), x509.IPAddress(ipaddress.ip_address(host))
    draft = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    certificate = draft.add_extension(x509.SubjectAlternativeName([address]), critical=False).sign(key, hashes.SHA256())
    path = folder / "server.pem"
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(certificate.public_bytes(Encoding.PEM) + private)
    return path
