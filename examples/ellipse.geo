// gmsh -2 ellipse.geo
SetFactory("OpenCASCADE");
Disk(1) = {0, 0, 0, 2, 1};
Physical Curve("wall") = {1};
Physical Surface("section") = {1};
Mesh.MeshSizeMax = 0.5;
Mesh.MeshSizeFromCurvature = 12;
Mesh.ElementOrder = 3;
Mesh.MshFileVersion = 2.2;
