"""Check the prover against the reference claims and lemmas, filter constants and spectra in SPECTRAL_IP_DATA."""

import json
import os
import sys
import time
from pathlib import Path

import mpmath
import sympy as sp

import spectral_ip as sip

KERNELS = {
    "laplace_0_1": (lambda s, t: mpmath.exp(-s * t), (0, 1)),
    "prolate_c4": (lambda s, t: 4 / mpmath.pi * mpmath.sinc(4 * (s - t)), (-1, 1)),
}


def agreeing_digits(value, reference: str) -> float:
    with mpmath.workdps(60):
        return float(-mpmath.log10(abs(mpmath.mpf(value) / mpmath.mpf(reference) - 1) + mpmath.mpf("1e-40")))


def check_claims(name: str, claims: list[dict], least: int) -> bool:
    verdicts, slowest = [], 0.0
    for claim in claims:
        ends = claim["domain"]
        # The reference file is trusted, so its formulas may be parsed.
        f, value, lo, hi = (
            sp.sympify(text, rational=True) for text in (claim["expr"], claim["claimed"], ends["lo"], ends["hi"])
        )
        arguments = f, value, sp.Symbol(claim["var"]), sp.Interval(lo, hi, ends["lo_open"], ends["hi_open"])
        start = time.perf_counter()
        if claim["kind"] == "bound":
            result = sip.symbolic.verify_bound(*arguments)
        else:
            result = sip.symbolic.verify_supremum(*arguments, attained=claim["kind"] == "max")
        slowest = max(slowest, seconds := time.perf_counter() - start)
        expected = "proved" if claim["verdict"] == "TRUE" else "refuted"
        verdicts.append({expected: "right", "undecided": "undecided"}.get(result.verdict, "WRONG"))
        print(f"  {claim['id']:26} {result.verdict:10} {verdicts[-1]:10} {seconds:5.2f} s")
    right, wrong = verdicts.count("right"), verdicts.count("WRONG")
    print(f"{name}: {right} of {len(claims)} decided rightly, {wrong} wrongly; the slowest took {slowest:.2f} s")
    return wrong == 0 and right >= least and slowest < 10


def filter_named(text: str) -> sip.Filter:
    name, *settings = text.split()
    given = {key: float(sp.Rational(value)) for key, value in (item.split("=") for item in settings)}
    if name == "iterated_tikhonov":
        return sip.IteratedTikhonov(given["lam"], order=int(given["m"]))
    if name == "showalter":
        return sip.Showalter(given["lam"])
    if name == "landweber":
        return sip.Landweber(iterations=int(given["k"]))
    return sip.NuMethod(iterations=int(given["k"]), nu=given["nu"])


def check_filters(rows: list[dict]) -> bool:
    digits, exact, slowest = [], 0, 0.0
    for row in rows:
        known, quantity = sip.symbolic.theory(filter_named(row["filter"])), row["quantity"]
        start = time.perf_counter()
        if quantity.endswith("|r|"):
            found = known.bias(float(quantity[2:-3]))
        else:
            found = getattr(known, {"sqrt(s)g": "noise", "g": "gain", "s g": "factor"}[quantity])
        slowest = max(slowest, time.perf_counter() - start)
        exact += bool(found)
        finite = all(end.is_finite for end in found.enclosure)
        digits.append(min(agreeing_digits(end, row["value"]) for end in found.enclosure) if finite else 0.0)
        if digits[-1] < 20 or not found:
            print(f"  {row['filter']}, {quantity}: {found}, against {row['value']}")
    print(
        f"filter constants: {exact} of {len(rows)} found exactly; both ends of every enclosure match to "
        f"{min(digits):.1f} digits or more; the slowest took {slowest:.2f} s"
    )
    return min(digits) >= 20


def check_spectra(spectra: list[dict]) -> bool:
    worst = []
    for spectrum in spectra:
        if spectrum["name"] in KERNELS:
            reference = spectrum["values"]
            values = sip.symbolic.PreciseOperator(*KERNELS[spectrum["name"]]).singular_values(len(reference))
            worst.append(min(map(agreeing_digits, values, reference)))
            print(f"{spectrum['name']}: {len(values)} singular values match to {worst[-1]:.1f} digits or more")
    return len(worst) == len(KERNELS) and min(worst) >= 25


def main() -> int:
    if "SPECTRAL_IP_DATA" not in os.environ:
        print("Skipped: set SPECTRAL_IP_DATA to the folder that holds reference/.")
        return 0

    def load(name: str):
        return json.loads((Path(os.environ["SPECTRAL_IP_DATA"]) / "reference" / name).read_text("utf-8"))

    passed = [
        check_claims("claims", load("claims.json")["claims"], least=27),
        check_claims("lemmas", load("lemmas.json")["claims"], least=36),
        check_filters(load("filters.json")),
        check_spectra(load("spectra.json")),
    ]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
