"""A plane wave crosses a periodic square, by leapfrog with a diagonal mass. Usage: wave_equation.py [RESOURCE]"""

import sys

import numpy as np

import ceedpy

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
V = ceedpy.Space(ceed, ceedpy.Mesh.box((12, 12), periodic=True), degree=6)
stiffness = V.form(lambda du: (0, du), quadrature="lobatto")
inverse_mass = V.form(lambda u: (u, 0), quadrature="lobatto").diagonal().reciprocal()
steps, dt = 1000, 5e-4


def exact(x, t):
    return np.exp(np.sin(2 * np.pi * (x[0] + 2 * x[1] - np.sqrt(5) * t)))


u = V.interpolate(lambda x: exact(x, 0))
velocity = V.interpolate(lambda x: (exact(x, 0) - exact(x, -dt)) / dt)
force = ceed.Vector(V.size)
for _ in range(steps):  # nothing leaves the device
    stiffness.apply(u, force)
    velocity.axpy(-dt, force.pointwise_mult(force, inverse_mass))
    u.axpy(dt, velocity)
V.write("wave.vtu", height=u)

error = V.integrate(lambda u, x: (u - exact(x, steps * dt)) ** 2, u) ** 0.5
print(f"L2 error: {error:.1e}")
