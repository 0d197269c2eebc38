# Gmsh makes the tests' meshes and VTK reads their output. Gmsh's wheel links to OpenGL and X, though it opens no window.

if ! .venv/bin/python -c "import gmsh" 2>/dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends libglu1-mesa libgl1 \
        libx11-6 libxcursor1 libxext6 libxfixes3 libxft2 libxinerama1 libxrender1 libfontconfig1 libgomp1 >/dev/null
fi
export CEEDPY_REQUIRE="${CEEDPY_REQUIRE:+$CEEDPY_REQUIRE,}gmsh,vtk"
