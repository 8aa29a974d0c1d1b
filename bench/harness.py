"""What the sections share: sizes, fresh databases, interleaved measurement and pgbench."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from database import Database, Server
from keepers import PEERS, Helios, Keeper
from report import Report, Target, at_least, milliseconds

TPCH = Path(__file__).parent / "tpch"
TPCH_QUERIES = {path.stem: path.read_text() for path in sorted(TPCH.glob("queries/*.sql"))}

TWICE_THE_BETTER_PEER = at_least(2)

Measurement = Callable[[], float]


class Samples:
    """The results of several measurements, taken in turn so that a slow spell of the machine affects them alike."""

    def __init__(self) -> None:
        self._results: dict[str, list[float]] = {}
        self._rounds = 0

    def add(self, name: str, result: float) -> None:
        self._results.setdefault(name, []).append(result)

    def take_round(self, measurements: Mapping[str, Measurement]) -> None:
        names = list(measurements)
        for name in reversed(names) if self._rounds % 2 else names:
            self.add(name, measurements[name]())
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
    def alter_systems(action: str) -> None:
        for server in Server:
            with Database("postgres", server=server) as db:
                db.run(f"ALTER SYSTEM {action}", "SELECT pg_reload_conf()")

    alter_systems("SET fsync = on")
    try:
        yield
    finally:
        alter_systems("RESET fsync")


def private_megabytes(pid: int) -> float:
    """A process's resident memory, without the shared buffers that it has touched."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def seconds_and_megabytes(db: Database, statement: str) -> tuple[float, float]:
    """The statement's time, and the most that it adds to its backend's memory."""
    pid = db.value("SELECT pg_backend_pid()")
    before = peak = private_megabytes(pid)
    with ThreadPoolExecutor() as pool:
        seconds = pool.submit(db.seconds, statement)
        while not seconds.done():
            time.sleep(0.005)
            peak = max(peak, private_megabytes(pid))
    return seconds.result(), peak - before


class Pgbench:
    """A run of pgbench, which starts at once and sends each statement as text. With no script, it runs TPC-B."""

    def __init__(self, db: Database, script: str | None, clients: int, seconds: int, *options: str) -> None:
        self._script = tempfile.NamedTemporaryFile("w", suffix=".sql")
        self._script.write(script or "")
        self._script.flush()
        workload = f"--file={self._script.name}" if script else "--builtin=tpcb-like"
        command = ["pgbench", "--no-vacuum", workload, f"--client={clients}", f"--time={seconds}"]
        self._process = subprocess.Popen([*command, *options, db.address], stdout=subprocess.PIPE, text=True)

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
        self._have_tpch: set[Server] = set()

    def size(self, full: int) -> int:
        return full // 10 if self.quick else full

    def rounds(self, full: int) -> int:
        return max(full // 3, 1) if self.quick else full

    def report_times(self, label: str, samples: Samples, first: str, second: str, target: Target | None = None) -> None:
        times = milliseconds(samples.median(first), samples.median(second))
        self.report.figure(label, samples.ratio(first, second), target, times)

    def report_rates(self, label: str, samples: Samples, first: str, second: str, target: Target | None = None) -> None:
        rates = f"{samples.median(first):,.0f} / {samples.median(second):,.0f} per second"
        self.report.figure(label, samples.ratio(first, second), target, rates)

    @contextmanager
    def database(
        self, name: str = "bench", server: Server = Server.OURS, extension: str = "helios_mv", tpch: bool = False
    ) -> Iterator[Database]:
        """A new database with the extension, dropped afterwards so that its workers disturb nothing else."""
        with Database("postgres", server=server) as admin:
            if tpch and server not in self._have_tpch:
                self._load_tpch(admin)
            admin.run(f"CREATE DATABASE {name} TEMPLATE {'tpch' if tpch else 'template0'} STRATEGY file_copy")
            try:
                with Database(name, server=server) as db:
                    if server != Server.PLAIN:
                        db.run(f"CREATE EXTENSION IF NOT EXISTS {extension}")
                    yield db
            finally:
                admin.run(f"DROP DATABASE {name} WITH (FORCE)")

    def _load_tpch(self, admin: Database) -> None:
        admin.run("CREATE DATABASE tpch")
        psql = ["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--set=scale={self.scale}"]
        subprocess.run([*psql, f"--file={TPCH / 'load.sql'}", f"--port={admin.server:d}", "tpch"], check=True)
        self._have_tpch.add(admin.server)

    @contextmanager
    def tpch_database(self) -> Iterator[Database]:
        self.report.note(f"TPC-H-shaped data at scale {self.scale:g}")
        with self.database(tpch=True) as db:
            yield db

    def installed(self, peers: tuple[type[Keeper], ...] = PEERS) -> tuple[type[Keeper], ...]:
        with Database("postgres", server=Server.PEERS) as db:
            missing = [peer for peer in peers if not db.has_available(peer.extension)]
        for peer in missing:
            self.report.note(f"{peer.name} is skipped: this installation does not have it.")
        return tuple(peer for peer in peers if peer not in missing)

    @contextmanager
    def keepers(self, peers: tuple[type[Keeper], ...], tpch: bool = False) -> Iterator[list[Keeper]]:
        """This extension and then the peers, each in a new database."""
        with ExitStack() as stack:
            yield [
                kind(stack.enter_context(self.database(kind.extension, server, kind.extension, tpch)))
                for kind, server in ((Helios, Server.OURS), *((peer, Server.PEERS) for peer in peers))
            ]
