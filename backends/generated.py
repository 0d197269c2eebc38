"""The backend for everything but the reference: the generator, on top of a runtime."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from ..interface import checks
from ..interface.backend import BoundOperator, IndexedSum, Record, SparseKernel
from ..interface.ir.index_map import IndexMap, index_dtype
from ..interface.ir.plan import Plan, VectorPlan
from ..interface.threads import Task, in_background
from .generator import stages
from .generator.blocks.heuristics import Tuning
from .generator.layout import Layout
from .generator.signature import OperatorKernel
from .generator.syntax.kernel import Kernel
from .generator.vectors import second_pass_kernel, task_count, vector_kernel
from .launch.bound import BoundKernel, BoundVectorKernel
from .launch.mesh_tables import MeshTables, uploaded
from .launch.queued import QueuedVectorKernel, launch_sparse
from .modules.bundle import map_tables
from .modules.bundled import BundleCompiler
from .modules.constants import Families
from .modules.loader import Module, Recent
from .runtime import AnyRuntime, Launch
from .target import bundle_costs, costs_of

_LARGE = 2**20


class GeneratedBackend:
    def __init__(self, runtime: AnyRuntime, deterministic: bool) -> None:
        self.runtime, self.deterministic = runtime, deterministic
        self.resource, self.device, self.memory = runtime.resource, runtime.device, runtime.memory
        self.target, self.dialect = runtime.compiler.target, runtime.compiler.dialect
        self.bundle = runtime.compiler.bundle if isinstance(runtime.compiler, BundleCompiler) else None
        self.identity: object = runtime.identity, self.target
        self.record: Record | None = getattr(runtime, "record", None)
        self.layout_follows_precision = self.target.schedule == "lanes"
        threads = getattr(runtime, "threads", 1)
        heeded = 1 if deterministic else threads  # the choice of geometry changes the rounding
        self.costs = costs_of(self.target, heeded) if self.bundle is None else bundle_costs(self.target)
        self.tuner: Callable[[Plan, Sequence[IndexMap], OperatorKernel], OperatorKernel] | None = None
        """From the default kernel to the one that runs."""
        self.modules: Recent[str, Module] = Recent()
        """By their source."""
        self._families = Families()
        self.is_precompiling = False
        self._mesh_tables = MeshTables(self.memory, threads)
        self._compiles_in_threads = getattr(runtime.compiler, "is_thread_safe", True)
        self._operators: Recent[Plan, Task[tuple[OperatorKernel, Module]]] = Recent()
        self._vector_modules: Recent[VectorPlan, Task[Module]] = Recent()
        self._vector_kernels: Recent[VectorPlan, BoundVectorKernel] = Recent()
        self._queued_kernels: Recent[VectorPlan, QueuedVectorKernel] = Recent()

    def compile_ahead(self, plans: Iterable[Plan | VectorPlan]) -> None:
        if self._compiles_in_threads and not self.tuner:  # a search times kernels, which compilers would disturb
            for plan in plans:
                if isinstance(plan, VectorPlan) and not self._vector_modules.get(plan):
                    in_background(partial(self._compile, plan))
                elif isinstance(plan, Plan) and not self._operators.get(plan):
                    in_background(partial(self._compile, self._general(plan)[0]))

    def _compile(self, plan: Plan | VectorPlan) -> None:
        if isinstance(plan, VectorPlan):
            self._vector_module(plan).code()
            return
        generated, module = self._default(plan)
        if self.target.schedule == "blocks" or self._mesh_tables.threads > 1:
            for wide in {port.restriction.wide for port in generated.two_pass.values()}:
                in_background(self._module(second_pass_kernel(plan.dtype, wide, self.target)).code)
        module.code()

    def bind(self, plan: Plan, maps: Sequence[IndexMap]) -> BoundOperator:
        plan, constants = self._general(plan)
        generated, module = self._chosen(plan, maps)
        if self._compiles_in_threads and maps[0].entries > _LARGE:
            in_background(module.code)  # beside the mesh's tables
        bound = BoundKernel(plan, maps, generated, module.launch, self.load, self.target, self._mesh_tables)
        bound.constants = constants
        return bound

    def bind_generated(self, plan: Plan, maps: Sequence[IndexMap], generated: OperatorKernel) -> BoundKernel:
        launch = partial(self.load, generated.kernel)
        return BoundKernel(plan, maps, generated, launch, self.load, self.target, self._mesh_tables)

    def source(self, plan: Plan, maps: Sequence[IndexMap] = ()) -> str:
        """With no mesh, the default kernel's."""
        return self._chosen(self._general(plan)[0], maps)[1].source

    def _general(self, plan: Plan) -> tuple[Plan, Sequence[float]]:
        """A bundle has a kernel for each value that its script used, in whatever order a program meets them."""
        if self.bundle and self.bundle.find(self._default(plan)[1].source) is not None:
            return plan, ()
        return self._families.general(plan)

    def _as_bundled(self, plan: Plan) -> Plan:
        return map_tables(plan, self.bundle.nearest) if self.bundle else plan

    def generate(self, plan: Plan, tuning: Tuning | None = None) -> OperatorKernel:
        return stages(plan, self.target, self.dialect, self.deterministic, tuning).scheduled

    def _default(self, plan: Plan) -> tuple[OperatorKernel, Module]:
        def work() -> tuple[OperatorKernel, Module]:
            generated = self.generate(self._as_bundled(plan))
            return generated, self._module(generated.kernel)

        return self._operators.get_or_make(plan, lambda: Task(work))()

    def _chosen(self, plan: Plan, maps: Sequence[IndexMap]) -> tuple[OperatorKernel, Module]:
        default, module = self._default(plan)
        chosen = self.tuner(self._as_bundled(plan), maps, default) if self.tuner and maps else default
        return chosen, module if chosen is default else self._module(chosen.kernel)

    def _vector_module(self, plan: VectorPlan) -> Module:
        def work() -> Module:
            return self._module(vector_kernel(plan, self.target, self.dialect))

        return self._vector_modules.get_or_make(plan, lambda: Task(work))()

    def vector_kernel(self, plan: VectorPlan) -> BoundVectorKernel:
        return self._vector_kernels.get(plan) or self._vector_kernels.get_or_make(
            plan, partial(BoundVectorKernel, plan, self._vector_module(plan).launch(), self.memory, self.target)
        )

    def queued_kernel(self, plan: VectorPlan) -> QueuedVectorKernel:
        return self._queued_kernels.get(plan) or self._queued_kernels.get_or_make(
            plan, partial(QueuedVectorKernel, self._vector_module(plan).launch(), self.target)
        )

    def sparse_kernel(self, plan: VectorPlan) -> SparseKernel:
        return partial(launch_sparse, self._vector_module(plan).launch(), self.target)

    def indexed_sum(self, dtype: np.dtype, entries: np.ndarray, starts: np.ndarray, order: np.ndarray) -> IndexedSum:
        index = index_dtype(int(max(entries.max(), order.max(), len(order))))
        launch = self.load(second_pass_kernel(dtype.name, index == np.int64, self.target, overwrites=True))
        tables = [uploaded(self.memory, table.astype(index)) for table in (entries, starts, order)]
        count, tasks = len(entries), task_count(self.target, len(entries))
        return lambda source, target: launch(tasks, [count, tasks, *tables, source, target])

    def layout(self, elements: int, nodes: int, components: int, dtype: np.dtype) -> np.ndarray:
        checks.index_table(elements * nodes * components)
        return Layout.of(self.target, dtype.name, nodes, components).indices(elements)

    def load(self, kernel: Kernel, module: bytes | None = None) -> Launch:
        return self._module(kernel, module).launch()

    def _module(self, kernel: Kernel, code: bytes | None = None) -> Module:
        """It is neither compiled nor loaded until that is asked for."""
        source = self.dialect.render(kernel)
        return self.modules.get_or_make(source, partial(Module, self.runtime, kernel, source, code))
