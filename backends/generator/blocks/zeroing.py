"""Zero an atomic scatter's output inside the kernel, a little ahead of the elements that add to it.

After a separate memset, a large output goes to main memory, comes back, and goes again. This way it stays in the last
cache until it is final. The grid is cut into stages. A stage's first blocks are `clearers`: each has a *task*, a share
of the pieces that the stage `LEAD` later is the first to touch. It counts that done once the stages before it are.

Where blocks start in order, a clearer's number is its task's, so a block waits only for those that have started.
Elsewhere tasks are *claimed* from a counter, and a block that would wait for an unclaimed one does it itself.
"""

from ..syntax.dialect import BarrierDialect
from ..syntax.kernel import Argument, Private
from ..syntax.statements import Code

LEAD = 2
WARP = 32
PIECE = 128
"""Entries that a warp zeroes together."""

ARGUMENTS = [
    Argument("clearers", "index"),  # in each stage; 0 if the output is already fit to add to
    Argument("stage_shift", "index"),
    Argument("stages", "index"),
    Argument("cleared_length", "index"),
    Argument("piece_starts", "int", True),
    Argument("pieces", "int", True),
    Argument("clearers_done", "int", True, True, restrict=False),  # in each stage, and then the tasks claimed
]
PRIVATE = [Private("int64", "worker"), Private("int", "stage")]
"""`worker` is the number that the block would have if there were no clearers."""
_CLAIMED = "clearers_done[stages]"


class Clearers:
    def __init__(self, dialect: BarrierDialect, vector: str, threads: int, in_order: bool) -> None:
        self.dialect, self.vector, self.threads, self.in_order = dialect, vector, threads, in_order
        self.warps = threads // WARP

    def zero_or_go_on(self) -> Code:
        code, dialect, warps = Code(), self.dialect, self.warps
        code("worker = block;", "stage = (int)block >> stage_shift;")
        with code.block("if (clearers)"):
            code("int place = (int)block - (stage << stage_shift);")
            with code.block("if (place < clearers)"):
                if not self.in_order:
                    with code.when("thread == 0"):
                        code(dialect.claim("task", _CLAIMED), "*(int *)tile = task;")
                    code(dialect.barrier, "stage = *(int *)tile / (int)clearers;")
                    code("place = *(int *)tile - stage * (int)clearers;")
                code("if (stage >= stages) return;")
                code(f"const int step = clearers * {warps}, start = place * {warps} + thread / {WARP};")
                code(f"const int last = thread < {warps * WARP} ? piece_starts[stage + 1] : 0;")
                with code.block("for (int k = piece_starts[stage] + start; k < last; k += 4 * step)"):
                    code("int piece[4];")
                    code.each("j", 4, "piece[j] = pieces[k + j * step < last ? k + j * step : k];")
                    with code.loop("j", 4, True), code.loop("i", PIECE // WARP, True):
                        self._zero(code, "piece[j]", f"i * {WARP} + thread % {WARP}")
                code(dialect.barrier)
                with code.when("thread == 0"):
                    self._count_done(code, "stage")
                code("return;")
            code(f"stage -= {LEAD};", "if (stage < 0) return;")
            code("worker = stage * ((1 << stage_shift) - (int)clearers) + place - (int)clearers;")
        return code

    def wait_until_zeroed(self) -> Code:
        """Needs a barrier between it and the scatter. The last thread is the likeliest to be idle."""
        code = Code()
        with code.when(f"clearers && thread == {self.threads - 1}"), code.block("for (;;)"):
            code(self.dialect.read_count("done", "clearers_done[stage]"), "if (done >= clearers) break;")
            if not self.in_order:
                self._help(code)
        return code

    def _help(self, code: Code) -> None:
        """One thread alone is slow, but this is for a device that has started blocks far out of order."""
        warps, rolled = self.warps, f"{self.dialect.unroll} 1"
        code(self.dialect.read_count("claimed", _CLAIMED), "if (claimed >= (stage + 1) * (int)clearers) continue;")
        code(self.dialect.claim("task", _CLAIMED), "const int own = task / (int)clearers;")
        code("if (own >= stages) continue;", rolled)
        with code.block("for (int k = piece_starts[own]; k < piece_starts[own + 1]; k++)"):
            code(f"if ((k - piece_starts[own]) / {warps} % (int)clearers != task % (int)clearers) continue;", rolled)
            with code.loop("i", PIECE):
                self._zero(code, "pieces[k]", "i")
        self._count_done(code, "own")

    def _zero(self, code: Code, piece: str, entry: str) -> None:
        code(
            f"const int64 at = (int64){piece} * {PIECE} + {entry};", f"if (at < cleared_length) {self.vector}[at] = 0;"
        )

    def _count_done(self, code: Code, stage: str) -> None:
        with code.block(f"while ({stage} > 0)"):
            code(self.dialect.read_count("before", f"clearers_done[{stage} - 1]"), "if (before >= clearers) break;")
        code(self.dialect.count_up(f"clearers_done[{stage}]"))
