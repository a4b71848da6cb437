"""One boot of a guest: what goes into its job directory, and what it leaves there."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import product
from vm import guest as guests

HERE = Path(__file__).parent
CONTAINER_ID = "c0ffee12" * 8
# Emulation on a busy host is slow, and only a hang should fail.
TIMEOUT = 600

DEBIAN = {"debian": "/usr/bin/python3"}
CONDA_VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t")
# The host's own tests cover the x86 matrix. On aarch64 each kernel takes half of conda's.
INTERPRETERS: dict[str, dict[str, str]] = {name: DEBIAN for name in guests.GUESTS} | {
    name: DEBIAN
    | {"libpython-3.13": "./embed"}
    | {f"conda-{version}": f"/opt/conda-{version}/bin/python3" for version in versions}
    for name, versions in (("arm64-6.1", CONDA_VERSIONS[::2]), ("arm64-6.12", CONDA_VERSIONS[1::2]))
}


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


@dataclass(frozen=True)
class Job:
    guest: guests.Guest
    directory: Path

    @property
    def binary(self) -> Path:
        return product.ROOT / "build" / ("arm64" if self.guest.arch is guests.ARM64 else "static") / "pyebpf"

    def why_unavailable(self) -> str | None:
        if not self.binary.exists():
            return f"{self.binary} is not built: run make test-vm"
        if self.guest.arch is guests.ARM64 and not (self.guest.arch.root / "opt/conda-3.13").exists():
            return "the arm64 root has no conda Python: install micromamba, run tests/env/provision guests"
        return self.guest.why_unavailable()

    def boot(self) -> None:
        self.directory.chmod(0o755)
        for source in (self.binary, HERE / "scenarios", *HERE.glob("workload/*.py")):
            shutil.copy(source, self.directory)
        (self.directory / "container-id").write_text(CONTAINER_ID)
        self._compile()
        interpreters = " ".join(f"{name}:{path}" for name, path in INTERPRETERS[self.guest.name].items())
        result = guests.run(self.guest, f"./scenarios {interpreters}", self.directory, TIMEOUT)
        (self.directory / "log").write_text(result.output)
        assert result.status == 0, f"the scenarios stopped early on {self.guest}:\n{result.output}"

    def outcome(self, scenario: str) -> Outcome:
        status, out, err = (self.read(f"{scenario}.{part}") for part in ("status", "out", "err"))
        return Outcome(int(status), out, err)

    def success(self, scenario: str) -> Outcome:
        outcome = self.outcome(scenario)
        assert outcome.status == 0, f"{scenario} failed on {self.guest}:\n{outcome.out}{outcome.err}"
        return outcome

    def profile(self, scenario: str, *options: object) -> product.Profile:
        self.success(scenario)
        return product.folded(self.directory / f"{scenario}.data", "--frames", "all", *options)

    def read(self, name: str) -> str:
        return (self.directory / name).read_text()

    def _compile(self) -> None:
        cc = ["gcc", "-O2", "-fomit-frame-pointer"]
        if self.guest.arch is guests.ARM64:
            root = self.guest.arch.root
            cc = ["aarch64-linux-gnu-gcc", f"--sysroot={root}", *cc[1:], "-mbranch-protection=pac-ret"]
            library = root / "opt/conda-3.13/lib/libpython3.13.so"
            link = "-Wl,-rpath,/opt/conda-3.13/lib,--allow-shlib-undefined"
            self._run(*cc, HERE / "workload/embed.c", library, link, "-o", "embed")
        self._run(*cc, "-shared", "-fPIC", HERE / "workload/chain.c", "-o", "chain.so")
        self._run(*cc, "-shared", "-fPIC", "-pthread", product.WORKLOADS / "pool.c", "-o", "pool.so")

    def _run(self, *command: str | Path) -> None:
        subprocess.run(command, cwd=self.directory, check=True)
