"""Kinds of physics that are no bake-off, as a user would write them, for physics.py."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from common import ceedpy

EYE = np.eye(3)


def euler(u, *, gamma=1.4):
    velocity = u[1:4] / u[0]
    pressure = (gamma - 1) * (u[4] - u[1:4] @ velocity / 2)
    return 0, -np.outer(u, velocity) - pressure * np.array([0 * EYE[0], *EYE, velocity])


def neo_hookean(du, *, lam=1.5):
    F = EYE + du
    return 0, F + (lam * np.log(np.linalg.det(F)) - 1) * np.linalg.inv(F).T


def elasticity(du):
    return 0, du + du.T + 1.5 * np.trace(du) * np.eye(len(du))


def diffusion(u, du, *, power=1.3):
    return np.exp(-1 / (1 + u * u)), np.exp(u) * (0.1 + du @ du) ** (power / 2) * du


def navier_stokes(u, du, p, *, nu=0.02):
    return {"u": (du @ u, nu * (du + du.T) - p * np.eye(len(u))), "p": (-np.trace(du), 0)}


def plasticity(du, plastic, *, strength=0.2):
    strain = (du + du.T) / 2
    trial = 2 * (strain - np.trace(strain) / 3 * EYE - plastic)
    excess = 1 - strength / np.maximum(np.sqrt(1.5) * np.linalg.norm(trial), strength)
    return 0, (1 - excess) * trial + 2 * np.trace(strain) * EYE, {"plastic": plastic + excess * trial / 2}


def viscous_gas(u, du, *, mu=0.01):
    """The compressible Navier-Stokes equations, with Sutherland's viscosity."""
    velocity = u[1:4] / u[0]
    shear = (du[1:4] - np.outer(velocity, du[0])) / u[0]
    heat = np.maximum(u[4] / u[0] - velocity @ velocity / 2, 0.01)
    slope = (du[4] - u[4] / u[0] * du[0]) / u[0] - velocity @ shear
    viscosity = mu * heat * np.sqrt(heat) / (heat + 0.4)
    stress = viscosity * (shear + shear.T - 2 / 3 * np.trace(shear) * EYE)
    return 0, euler(u)[1] + np.array([0 * EYE[0], *stress, stress @ velocity + 2 * viscosity * slope])


def mooney_rivlin(du):
    F = EYE + du
    C, J = F.T @ F, np.linalg.det(F)
    return np.trace(C) * J ** (-2 / 3) + 0.2 * (np.trace(C) ** 2 - np.sum(C * C)) * J ** (-4 / 3) + 5 * (J - 1) ** 2


def flame(u, du):
    """A temperature and a fuel, with Arrhenius's rate."""
    rate = u[1] * np.exp(-2 / u[0])
    return [-3 * rate, rate], np.sqrt(u[0]) * du


def stokes(du, p):
    return {"u": (0, du - p * np.eye(len(du))), "p": (-np.trace(du), 0)}


def transport(u, du, x, h):
    """Advection and diffusion, with streamline upwinding."""
    wind = np.array([np.sin(x[1]), np.cos(x[0]), 1 + x[2]])
    return wind @ du + u, 0.01 * du + h / np.linalg.norm(wind) * (wind @ du + u) * wind


def shallow_water(u, *, g=9.81):
    velocity = u[1:] / u[0]
    drag = 0.01 * np.linalg.norm(velocity) * u[0] ** (-1 / 3) * velocity
    return [0, *drag], -np.outer(u, velocity) - g / 2 * u[0] ** 2 * EYE[:, 1:]


def soap_film(du):
    return 0, du / np.sqrt(1 + du @ du)


def phase_field(u, du):
    """Cahn and Hilliard's equations, for a concentration and its potential."""
    return [u[0], u[1] - u[0] ** 3 + u[0]], np.array([(1.5 - u[0] ** 2) * du[1], -0.01 * du[0]])


def hot_solid(u, du):
    """St Venant and Kirchhoff's solid, which expands with the fourth component, its temperature."""
    F = EYE + du[:3]
    strain = (F.T @ F - EYE) / 2 - 0.01 * u[3] * EYE
    return 0, np.array([*(F @ (2 * strain + 1.5 * np.trace(strain) * EYE)), (1 + u[3]) * du[3]])


def burgers(u, du):
    return du @ u, 0.01 * du


def glacier(du, p):
    """Glen's law."""
    rate = (du + du.T) / 2
    return {"u": (0, (1e-3 + np.sum(rate * rate)) ** (-1 / 3) * rate - p * np.eye(len(du))), "p": (-np.trace(du), 0)}


def sound(u):
    return 0, -np.array([u[1:], *(u[0] * EYE)])


def spots(u, du):
    """Gray and Scott's reactions."""
    rate = u[0] * u[1] ** 2
    return [rate - 0.04 * (1 - u[0]), 0.1 * u[1] - rate], np.array([2 * du[0], du[1]])


def soil(u, du):
    """Richards's equation, with Gardner's conductivity."""
    return np.exp(u), np.exp(2 * u) * (du + EYE[2])


def chemotaxis(u, du):
    """Keller and Segel's cells, and what attracts them."""
    return [u[0] * (u[0] - 1), u[1] - u[0]], np.array([du[0] - 3 * u[0] * du[1], du[1]])


def ions(u, du):
    """Poisson, Nernst and Planck's equations, for two concentrations and a potential."""
    return [u[0], u[1], u[1] - u[0]], np.array([du[0] + u[0] * du[2], du[1] - u[1] * du[2], 0.1 * du[2]])


class Law(NamedTuple):
    function: Callable
    means: list
    """Of each component."""
    dimension: int = 3
    family: str = "lagrange"
    has_pressure: bool = False
    is_energy: bool = False
    state: dict | None = None


GAS = [1.0, 0.2, 0.1, 0.3, 2.5]
LAWS = {
    "euler": Law(euler, GAS),
    "neo-hookean": Law(neo_hookean, [0.0] * 3),
    "elasticity": Law(elasticity, [0.0] * 3),
    "diffusion": Law(diffusion, [0.5]),
    "navier-stokes": Law(navier_stokes, [0.5] * 3, has_pressure=True),
    "plasticity": Law(plasticity, [0.0] * 3, state={"plastic": 0.01 * (1 - EYE)}),
    "viscous-gas": Law(viscous_gas, GAS, family="discontinuous"),
    "mooney-rivlin": Law(mooney_rivlin, [0.0] * 3, is_energy=True),
    "flame": Law(flame, [1.0, 0.5]),
    "stokes": Law(stokes, [0.5] * 3, has_pressure=True),
    "transport": Law(transport, [0.5]),
    "shallow-water": Law(shallow_water, [1.0, 0.3, 0.4], dimension=2, family="discontinuous"),
    "plane-strain": Law(elasticity, [0.0] * 2, dimension=2),
    "plane-diffusion": Law(diffusion, [0.5], dimension=2),
    "plane-flow": Law(navier_stokes, [0.5] * 2, dimension=2, has_pressure=True),
    "soap-film": Law(soap_film, [0.5]),
    "phase-field": Law(phase_field, [0.3, 0.5]),
    "hot-solid": Law(hot_solid, [0.0, 0.0, 0.0, 1.0]),
    "burgers": Law(burgers, [0.5] * 3),
    "glacier": Law(glacier, [0.5] * 3, has_pressure=True),
    "sound": Law(sound, [0.5] * 4, family="discontinuous"),
    "spots": Law(spots, [0.5, 0.3], dimension=2),
    "soil": Law(soil, [-0.5]),
    "chemotaxis": Law(chemotaxis, [0.5, 0.3]),
    "ions": Law(ions, [1.0, 0.8, 0.0], dimension=2),
}


def problem(ceed, law, degree, dofs, quadrature=None):
    """The form on a bent box with about so many unknowns, and a smooth state."""
    dimension, components = law.dimension, len(law.means)
    side = max(2, round((dofs / components) ** (1 / dimension) / (degree + (law.family == "discontinuous"))))
    mesh = ceedpy.Mesh.box([side] * dimension).transform(lambda x: x + 0.05 * np.sin(np.pi * x).prod(0))
    V = ceedpy.Space(ceed, mesh, degree, components, family=law.family)

    def values(x):
        waves = [mean + 0.1 * np.sin(x[c % dimension - 1] + 2 * x[0] * x[1] + c) for c, mean in enumerate(law.means)]
        return waves if components > 1 else waves[0]

    if law.has_pressure:
        W = ceedpy.Mixed(u=V, p=ceedpy.Space(ceed, mesh, degree - 1))
        return W.form(law.function, quadrature=quadrature), W.interpolate({"u": values, "p": lambda x: x[0] * x[1]})
    make = V.energy if law.is_energy else V.form
    return make(law.function, state=law.state, quadrature=quadrature), V.interpolate(values)
