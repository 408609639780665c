"""Textbook curves, each with a way to draw its parameters, and the units and origin of its x.

A case is drawn on u from 0 to 1, or on doses about 1, and then stated in x = origin + unit u.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from inlier.data.curve_formula import parse_curve, written_out
from inlier.data.expression import evaluate

TAU = 2 * np.pi
OUTLIER_SHARE = 0.05


@dataclass
class Draw:
    """The random numbers of one case. `s` is the unit of x, `o` its origin, and `a` y's unit."""

    rng: np.random.Generator
    s: float
    o: float
    a: float
    c: float  # the origin of y

    def u(self, low, high):
        return self.rng.uniform(low, high)

    def at(self, low, high):
        return self.o + self.s * self.u(low, high)

    def sign(self):
        return self.rng.choice([-1, 1])


@dataclass
class Form:
    curve: str
    truth: Callable  # from a Draw to {parameter: value}
    x: str = "zero"  # from "zero", from "anywhere", from "near" zero, "doses", or "kelvin"
    rows: int = 60
    noise: float = 0.03  # of the curve's range


def _peak(d, number="", low=0.2, high=0.8):
    values = {"h": d.a * d.u(0.5, 1), "m": d.at(low, high), "w": d.s * d.u(0.025, 0.08)}
    return {name + number: value for name, value in values.items()}


def _wave(d):
    return {"a": d.a, "P": d.s / d.u(2, 15), "phi": d.u(-3, 3), "c": d.c}


def _far(d, rate):
    """The amplitude at x = 0 of an exponential that is 1 at the first row."""
    return np.exp(-rate * d.o)


FORMS = {
    "decay": Form("a*exp(-x/tau) + c", lambda d: {"a": d.a, "tau": d.s * d.u(0.1, 0.5), "c": d.c}),
    "growth": Form(
        "a*exp(b*x)", lambda d: {"b": (b := d.u(1, 3) / d.s), "a": d.a * _far(d, b)}, "near"
    ),
    "saturation": Form("a*(1 - exp(-k*x))", lambda d: {"a": d.a, "k": d.u(2, 8) / d.s}),
    "two decays": Form(
        "a*exp(-k*x) + b*exp(-j*x)",
        lambda d: {"a": d.a, "k": d.u(15, 30) / d.s, "b": d.a * d.u(0.5, 1), "j": d.u(1, 3) / d.s},
        noise=0.01,
    ),
    "stretched": Form(
        "a*exp(-(x/tau)^beta)",
        lambda d: {"a": d.a, "tau": d.s * d.u(0.1, 0.4), "beta": d.u(0.5, 2)},
    ),
    "Bateman": Form(
        "a*(exp(-ke*x) - exp(-ka*x))",
        lambda d: {"a": d.a, "ke": d.u(1.5, 3) / d.s, "ka": d.u(10, 25) / d.s},
    ),
    "Michaelis-Menten": Form("v*x/(K + x)", lambda d: {"v": d.a, "K": d.s * d.u(0.05, 0.4)}),
    "substrate inhibition": Form(
        "v*x/(K + x + x^2/Ki)",
        lambda d: {"v": d.a, "K": d.s * d.u(0.05, 0.3), "Ki": d.s * d.u(3, 20)},
        "doses",
    ),
    "Hill": Form(
        "lo + (hi - lo)/(1 + (x/ec50)^h)",
        lambda d: {"lo": d.c, "hi": d.c + d.a, "ec50": d.s * 10 ** d.u(-1, 1), "h": d.u(0.7, 2.5)},
        "doses",
        24,
    ),
    "Hill in log dose": Form(
        "lo + (hi - lo)/(1 + 10^((p - log10(x))*h))",
        lambda d: {"lo": d.c, "hi": d.c + d.a, "p": np.log10(d.s) + d.u(-1, 1), "h": d.u(0.7, 2.5)},
        "doses",
        24,
    ),
    "Boltzmann": Form(
        "lo + (hi - lo)/(1 + exp((m - x)/w))",
        lambda d: {"lo": d.c, "hi": d.c + d.a, "m": d.at(0.3, 0.7), "w": d.s * d.u(0.02, 0.1)},
        "anywhere",
    ),
    "Verhulst": Form(
        "K/(1 + A*exp(-r*x))",
        lambda d: {"K": d.a, "r": (r := d.u(6, 14) / d.s), "A": np.exp(r * d.at(0.3, 0.6))},
        "near",
    ),
    "logit": Form(
        "K/(1 + exp(b0 - b1*x))",
        lambda d: {"K": d.a, "b1": (r := d.u(8, 20) / d.s), "b0": r * d.at(0.3, 0.6)},
        "near",
    ),
    "Gompertz": Form(
        "a*exp(-exp(-k*(x - m)))",
        lambda d: {"a": d.a, "k": d.u(6, 15) / d.s, "m": d.at(0.2, 0.5)},
        "anywhere",
    ),
    "Weibull": Form(
        "a - b*exp(-(x/tau)^k)",
        lambda d: {"a": d.c + d.a, "b": d.a, "tau": d.s * d.u(0.2, 0.5), "k": d.u(1.5, 4)},
    ),
    "von Bertalanffy": Form(
        "L*(1 - exp(-k*(x - t0)))",
        lambda d: {"L": d.a, "k": d.u(2, 5) / d.s, "t0": d.at(-0.2, 0)},
        "anywhere",
    ),
    "step": Form(
        "c + a*erf((x - m)/w)",
        lambda d: {"c": d.c, "a": d.a * d.sign(), "m": d.at(0.2, 0.8), "w": d.s * d.u(0.03, 0.15)},
        "anywhere",
    ),
    "power law": Form(
        "a*x^b + c", lambda d: {"b": (b := d.u(1.5, 3)), "a": d.a / d.s**b, "c": d.c}
    ),
    "cut-off power law": Form(
        "a*x^b*exp(-x/cut)",
        lambda d: {"b": (b := d.u(0.5, 2)), "a": d.a / d.s**b, "cut": d.s * d.u(0.08, 0.25)},
    ),
    "Arrhenius": Form(
        "A*exp(-E/(8.314*x))",
        lambda d: {"E": (e := d.u(2e4, 6e4)), "A": d.a * np.exp(e / 2800)},
        "kelvin",
        30,
        0.01,
    ),
    "Arrhenius in joules": Form(
        "A*exp(-E/(1.380649e-23*x))",
        lambda d: {"E": (e := d.u(3e-20, 9e-20)), "A": d.a * np.exp(e / 4.6e-21)},
        "kelvin",
        30,
        0.01,
    ),
    "Planck": Form(
        "a/x^5/(exp(b/x) - 1)", lambda d: {"b": (b := d.s * d.u(0.8, 2)), "a": d.a * b**5}
    ),
    "Gaussian": Form(
        "h*exp(-(x - m)^2/(2*w^2)) + c", lambda d: _peak(d) | {"c": d.c}, "anywhere", 100
    ),
    "Lorentzian": Form(
        "h*w^2/((x - m)^2 + w^2) + c",
        lambda d: _peak(d) | {"w": d.s * d.u(0.01, 0.04), "c": d.c},
        "anywhere",
        150,
    ),
    "peak on a slope": Form(
        "h*exp(-((x - m)/w)^2) + c + b*x",
        lambda d: _peak(d) | {"c": d.c, "b": d.a / d.s * d.u(-1, 1)},
        "near",
        100,
    ),
    "two peaks": Form(
        "h1*exp(-((x - m1)/w1)^2) + h2*exp(-((x - m2)/w2)^2) + c",
        lambda d: _peak(d, "1", 0.15, 0.4) | _peak(d, "2", 0.55, 0.85) | {"c": d.c},
        "anywhere",
        150,
    ),
    "log-normal": Form(
        "h*exp(-log(x/m)^2/(2*w^2))",
        lambda d: {"h": d.a, "m": d.s * 10 ** d.u(-1, 1), "w": d.u(0.5, 1.2)},
        "doses",
    ),
    "resonance": Form(
        "a/sqrt((f^2 - x^2)^2 + (g*x)^2)",
        lambda d: {"a": d.a * d.s**2, "f": d.s * d.u(0.3, 0.7), "g": d.s * d.u(0.03, 0.15)},
        rows=100,
    ),
    "hinge": Form(
        "c + b*maximum(x - k, 0)",
        lambda d: {"c": d.c, "b": d.a / d.s * d.sign(), "k": d.at(0.2, 0.7)},
        "anywhere",
    ),
    "Morse": Form(
        "D*(1 - exp(-k*(x - r)))^2 + c",
        lambda d: {"D": d.a, "k": d.u(3, 5) / d.s, "r": d.at(0.1, 0.2), "c": d.c},
        "anywhere",
    ),
    "rational": Form(
        "(a + b*x)/(1 + p*x + q*x^2)",
        lambda d: {
            "a": d.a * d.u(0, 0.3),
            "b": 3 * d.a / d.s,
            "p": d.u(-3, 0) / d.s,
            "q": d.u(8, 20) / d.s**2,
        },
    ),
    "sine": Form("a*sin(2*pi*x/P + phi) + c", _wave, "anywhere", 80, 0.05),
    "sine and cosine": Form(
        "A*sin(w*x) + B*cos(w*x) + c",
        lambda d: {"A": d.a * d.u(-1, 1), "B": d.a, "w": TAU * d.u(2, 25) / d.s, "c": d.c},
        "anywhere",
        80,
        0.05,
    ),
    "sine with an epoch": Form(
        "a*cos(2*pi*(x - t0)/P) + c",
        lambda d: {"a": d.a, "P": d.s / d.u(2, 15), "t0": d.at(0.4, 0.6), "c": d.c},
        "anywhere",
        80,
        0.05,
    ),
    "damped sine": Form(
        "a*exp(-x/tau)*cos(2*pi*x/P + phi) + c",
        lambda d: _wave(d) | {"tau": d.s * d.u(0.2, 0.7)},
        rows=120,
    ),
    "logistic4": Form(
        "logistic4(x)",
        lambda d: {
            "bottom": d.c,
            "top": d.c + d.a,
            "ec50": d.s * 10 ** d.u(-1, 1),
            "hill": d.sign() * d.u(0.7, 2),
        },
        "doses",
        30,
    ),
    "logistic5": Form(
        "logistic5(x)",
        lambda d: {
            "bottom": d.c,
            "top": d.c + d.a,
            "ec50": d.s * 10 ** d.u(-0.7, 0.7),
            "hill": d.sign() * d.u(1, 2),
            "asymmetry": 2 ** d.u(-1, 1),
        },
        "doses",
        48,
        0.015,
    ),
    "michaelis_menten": Form(
        "michaelis_menten(x)", lambda d: {"vmax": d.a, "km": d.s * d.u(0.05, 0.5)}, rows=24
    ),
    "exponential": Form(
        "exponential(x)",
        lambda d: {
            "rate": (k := d.u(2, 8) / d.s),
            "amplitude": d.a * d.sign() * _far(d, -k),
            "offset": d.c,
        },
        "near",
        40,
    ),
    "biexponential": Form(
        "biexponential(x)",
        lambda d: {
            "amplitude1": d.a,
            "rate1": d.u(20, 40) / d.s,
            "amplitude2": d.a * d.u(0.5, 1),
            "rate2": d.u(2.5, 5) / d.s,
            "offset": d.c,
        },
        rows=100,
        noise=0.007,
    ),
    "power_law": Form(
        "power_law(x)",
        lambda d: {"index": (b := d.u(0.3, 2.5)), "amplitude": d.a / d.s**b},
        rows=40,
    ),
    "broken_line": Form(
        "broken_line(x)",
        lambda d: {
            "knot": d.at(0.25, 0.75),
            "level": d.c,
            "slope1": (b := d.a / d.s * d.u(-1, 1)),
            "slope2": b + d.sign() * d.a / d.s * d.u(1, 2),
        },
        "anywhere",
    ),
    "gaussian_peak": Form(
        "gaussian_peak(x)",
        lambda d: {
            "height": d.a * d.sign(),
            "centre": d.at(0.2, 0.8),
            "width": d.s * d.u(0.025, 0.12),
            "offset": d.c,
        },
        "anywhere",
        80,
    ),
    "lorentzian_peak": Form(
        "lorentzian_peak(x)",
        lambda d: {
            "height": d.a * d.sign(),
            "centre": d.at(0.2, 0.8),
            "width": d.s * d.u(0.02, 0.1),
            "offset": d.c,
        },
        "anywhere",
        80,
    ),
    "sinusoid": Form(
        "sinusoid(x)",
        lambda d: {
            "amplitude": d.a,
            "period": d.s / d.u(2, 30),
            "phase": d.u(-3, 3),
            "offset": d.c,
        },
        "anywhere",
        80,
        0.06,
    ),
}
NAMED = [name for name, form in FORMS.items() if form.curve == f"{name}(x)"]


def function_of(form, names):
    """The curve as `curve_fit` takes it."""
    expression = written_out(parse_curve(f"y ~ {form.curve}", ("x", "y"), (), is_curve=True)[1], {})
    return lambda x, *values: evaluate(expression, dict(zip(names, values, strict=True), x=x))


def case(name, seed):
    """(x, y, the true parameters, the sd of the noise, which rows are outliers)"""
    form, rng = FORMS[name], np.random.default_rng([seed, *name.encode()])
    unit, height = 10 ** rng.uniform(-9, 6), 10 ** rng.uniform(-12, 12)
    reach = {"anywhere": 10 ** rng.uniform(0, 5), "near": rng.uniform(0, 30)}.get(form.x, 0.0)
    origin = unit * reach * (rng.random() < 0.7)
    level = height * rng.uniform(-1, 1) * 10 ** rng.uniform(-1, 3)
    truth = form.truth(Draw(rng, unit, origin, height, level))
    even = np.linspace(0.01, 1, form.rows)
    u = even if rng.random() < 0.5 else np.sort(even + rng.uniform(-0.009, 0.03, form.rows))
    x = {"doses": unit * 10 ** (5 * even - 2.5), "kelvin": 280 + 80 * u}.get(
        form.x, origin + unit * u
    )
    curve = function_of(form, truth)(x, *truth.values())
    sd, bad = form.noise * np.ptp(curve), rng.random(form.rows) < OUTLIER_SHARE
    misses = rng.choice([-1, 1], form.rows) * rng.uniform(0.3, 2, form.rows) * np.ptp(curve)
    return x, curve + rng.normal(0, sd, form.rows) + bad * misses, truth, sd, bad
