"""Sizes past which input is refused at once. docs/api.md lists them."""

NODES_1D = 256
"""P or Q of a tensor basis."""

ELEMENT_VALUES = 2**24
"""Nodes or points of one element, times the size of a field."""

TABLE_ENTRIES = 2**26
"""Entries of a non-tensor basis's table, or of a tensor basis written out beside a non-tensor one."""

POINT_VALUES = 4096
"""Inputs, outputs and parameters of a QFunction, counted as numbers at one point."""

TRACED_OPERATIONS = 200_000
"""Distinct scalar operations in a traced function."""

LENGTH = 2**48
"""Entries of a vector."""

BLOCK_SIZE = 2**16
"""Elements in a block of a blocked restriction."""

C_VLENGTH = 64
"""The `vlength` of a C QFunction."""

C_SOURCE = 2**23
"""Characters in a C QFunction's source, with its includes."""

C_INCLUDES = 100
"""Nested includes."""
