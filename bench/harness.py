"""What the sections share: sizes, fresh databases, interleaved measurement and pgbench."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from database import Database
from report import Report, Target, milliseconds

TPCH = Path(__file__).parent / "tpch"
TPCH_QUERIES = {path.stem: path.read_text() for path in sorted(TPCH.glob("queries/*.sql"))}

Measurement = Callable[[], float]


class Samples:
    """The results of several measurements, taken in turn so that a slow spell of the machine affects them alike."""

    def __init__(self) -> None:
        self._results: dict[str, list[float]] = {}
        self._rounds = 0

    def take_round(self, measurements: Mapping[str, Measurement]) -> None:
        names = list(measurements)
        for name in reversed(names) if self._rounds % 2 else names:
            self._results.setdefault(name, []).append(measurements[name]())
        self._rounds += 1

    def median(self, name: str) -> float:
        return median(self._results[name])

    def ratio(self, numerator: str, denominator: str) -> float:
        return median(a / b for a, b in zip(self._results[numerator], self._results[denominator]))


def interleave(rounds: int, measurements: Mapping[str, Measurement]) -> Samples:
    samples = Samples()
    for _ in range(rounds):
        samples.take_round(measurements)
    return samples


@contextmanager
def with_fsync() -> Iterator[None]:
    with Database("postgres") as server:
        server.run("ALTER SYSTEM SET fsync = on", "SELECT pg_reload_conf()")
        try:
            yield
        finally:
            server.run("ALTER SYSTEM RESET fsync", "SELECT pg_reload_conf()")


class Pgbench:
    """A run of pgbench, which starts at once and sends each statement as text. With no script, it runs TPC-B."""

    def __init__(self, db: Database, script: str | None, clients: int, seconds: int, *options: str) -> None:
        self._script = tempfile.NamedTemporaryFile("w", suffix=".sql")
        self._script.write(script or "")
        self._script.flush()
        workload = f"--file={self._script.name}" if script else "--builtin=tpcb-like"
        command = ["pgbench", "--no-vacuum", workload, f"--client={clients}", f"--time={seconds}"]
        self._process = subprocess.Popen([*command, *options, db.name], stdout=subprocess.PIPE, text=True)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def throughput(self) -> float:
        """Waits for the end, and gives transactions per second."""
        output, _ = self._process.communicate()
        self._script.close()
        if self._process.returncode:
            raise subprocess.CalledProcessError(self._process.returncode, "pgbench")
        return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[0])


class Bench:
    def __init__(self, quick: bool, scale: float) -> None:
        self.quick = quick
        self.scale = scale
        self.report = Report(with_verdicts=not quick)
        self._tpch_is_loaded = False

    def size(self, full: int) -> int:
        return full // 10 if self.quick else full

    def rounds(self, full: int) -> int:
        return max(full // 3, 1) if self.quick else full

    def report_times(self, label: str, samples: Samples, first: str, second: str, target: Target | None = None) -> None:
        times = milliseconds(samples.median(first), samples.median(second))
        self.report.figure(label, samples.ratio(first, second), target, times)

    @contextmanager
    def database(self, template: str = "template0", name: str = "bench") -> Iterator[Database]:
        """A new database with the extension, dropped afterwards so that its workers disturb nothing else."""
        with Database("postgres") as server:
            server.run(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
            try:
                with Database(name) as db:
                    db.run("CREATE EXTENSION helios_mv")
                    yield db
            finally:
                server.run(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def tpch_database(self) -> Iterator[Database]:
        if not self._tpch_is_loaded:
            subprocess.run(["createdb", "tpch"], check=True)
            psql = ["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--set=scale={self.scale}"]
            subprocess.run([*psql, f"--file={TPCH / 'load.sql'}", "tpch"], check=True)
            self._tpch_is_loaded = True
        self.report.note(f"TPC-H-shaped data at scale {self.scale:g}")
        with self.database("tpch") as db:
            yield db
