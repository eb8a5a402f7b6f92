import subprocess

from scalebank.db.programs import find_program


def create_certificate(directory):
    """Write a self-signed certificate for 127.0.0.1 and its key, and return their paths."""
    certificate, key = directory / "server.crt", directory / "server.key"
    options = (
        "-x509 -noenc -days 2 -newkey rsa:2048 -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    command = [find_program("openssl"), "req", *options.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
