"""`python -m spectral_ip`."""

from spectral_ip.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
